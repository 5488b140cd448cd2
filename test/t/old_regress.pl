# The pg_regress files of the real releases, in a database that was updated from each.  The results may
# differ only as CHANGELOG.md says, and in the wording of messages.
use strict;
use warnings;

use File::Compare qw(compare);
use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;

plan skip_all => 'make test-all runs this' if !$ENV{THOROUGH};

# The corrected results.  The view no longer runs a function in a partition key.
sub without_user_code {
    my ($output) = @_;
    return $output =~ s/(?:NOTICE: +running as \w+\n)+problem\n\K.*\n/\n/r =~ s/^NOTICE: +running as \w+\n//mgr;
}

# Adopting gives every argument, in its exact type.
sub with_exact_calls {
    my ($output) = @_;

    for ($output) {
        s{(SET DEFAULT (.+)[.]next_id[(]\d+)(?:, ('\w+'))?[)]$}{"$1, " . ($3 // q{'instagram'}) . "::$2.snowflake_layout)"}mge;
        s{^(SELECT public[.]snowflake_advance[(])(\d+)(?:, ('\w+'))?[)]$}{"$1'$2'::bigint, " . ($3 // q{'instagram'}) . '::public.snowflake_layout, false)'}mge;
        s/[|]next_id[(]\d+\K[)]$/, 'instagram'::snowflake_layout)/mg;
    }
    return $output;
}

sub with_new_hints {
    my ($output) = @_;

    for ($output) {
        s/id -1 is negative\n +\K.*/No generator of this layout made it. Leave such rows out, with a condition such as id >= 0./g;
        s/Multiply it by 1,000[.]/If it counts seconds, write "epoch=2026-01-01T00:00:00.000Z". If your generator subtracts this very number from milliseconds, write "epoch=1970-01-21T10:53:45.600Z"./;
        s/22023 unknown alphabet "hex"\n.*/1/;
    }
    return $output;
}

# Two arguments are optional, a refusal has a hint, and a schema with rows keeps its layout.
sub with_new_arguments {
    my ($output) = @_;

    for ($output) {
        s/^snowflake_(?:adopt|bind_schema)[(].*shard bigint\K, layout snowflake_layout DEFAULT 'instagram'/ DEFAULT snowflake_internal.omitted_shard(), layout snowflake_layout DEFAULT snowflake_internal.omitted_layout()/mg;
        s/(layout|shard) and (dry_run|layout) must not/$1, $2 and force must not/g;
        s/must be owner of a.theirs, .*/refused for several owners/;
        s/^42501 permission denied for s$/42501 must have the privilege/m;
        s/cannot change return type of existing function/it returns another type/;
        s/^NOTICE: +function insta5.get_ts.*\n.*\n\n/ERROR:  schema insta5 has rows, and uses another layout\n/m;
    }
    return $output;
}

# What has only been added: warnings, a hint, ANALYZE, and the other functions of a bound schema.
sub without_additions {
    my ($output) = @_;
    my $added = qr/decode_id|id_(?:to|from)_text|m(?:ake|ax|in)_\w+|next_ids|settled_id|snowflake_\w+|next_id(?=[|](?:shard |bigint.*[(]shard,))/;

    for ($output) {
        s/^WARNING(?=: +function old[.]get_ts)/NOTICE/m;
        s/^WARNING: +(?:an old id is ahead|only the stored ids|function old[.]get_ts|sequence \S+ is kept|column \S+ is GENERATED).*\n(?:(?:DETAIL|HINT):.*\n)*//mg;
        s/^(?:ANALYZE a[.]|ANALYZE "|ANALYZE public[.]| +If it holds ids as).*\n//mg;
        s/^(?:"Tweets.*"[|])?$added[|].*[|].*[|].*\n//mg;
        s/ A partition key cannot be dropped.*|\n +Change that first.*//g;
        s/adopting a.mine as role .*\n.*/refused for several owners/;
        s/RETURN \Ksnowflake_internal[.]bound_//g;
    }
    return $output;
}

sub compare_with_1_0 {
    my ($file, $wanted, $result) = @_;

    return (with_new_arguments(with_exact_calls(with_new_hints(without_user_code($wanted)))),
        $file =~ /adopt|bind_schema|catalog/ ? without_additions($result) : $result);
}

# Keeps the rows and the SQLSTATEs, without the texts of warnings, errors and hints.
sub without_wording {
    my ($output) = @_;

    for ($output) {
        s/^(?:WARNING|DETAIL|HINT): .*\n//mg;
        s/^\d\d[\dA-Z]{3}\K [^|\n]+(?:\n {6}\S.*)*$//mg;
        s/(?:^ {4}|[|])\KRun .*//mg;
    }
    return $output;
}

sub compare_with_1_1 {
    my ($file, $wanted, $result) = @_;

    # A job runs as the table's owner, whose partitions need no change of owner.
    $wanted =~ s/^ALTER TABLE \S+ OWNER TO .*\n//mg if $file eq 'partitions';

    # An old generator that counts above 2^40 is refused.
    $wanted =~ s/^WARNING: +inserts that call broken[.]next_id.*\n\K.*\n[|]$/ERROR/m;
    $result =~ s/^ERROR\K: +the ids of counting[.]next_id.*//m;

    # An infinite handover has a hint.
    $result =~ s/after must be finite\n\K.*\n.*\n// if $file eq 'claims';

    # These are new.
    $result =~ s/^.*(?:settled_id|snowflake_id_at|snowflake_maintain_partitions.*\bsince\b).*\n//mg if $file =~ /bind_schema|catalog/;

    # The helpers are no part of the interface.
    $result =~ s/^snowflake_internal[.]\w+[(].*\n//mg if $file eq 'catalog';
    return $file =~ /adopt|bind_schema|bound_layout|health|partitions/ ? map { without_wording($_) } $wanted, $result : ($wanted, $result);
}

# Today's regress.pl covers a file that has not changed, unless others need what it leaves.  It also has the cases of
# adopt_checks, which are mostly breaks that CHANGELOG.md lists, and of time_queries, which measure plans.
sub is_left_out {
    my ($source, $file) = @_;
    return $file =~ /adopt_checks|time_queries/ || $file !~ /setup|claims|leases/ && compare("$source/expected/$file.out", "expected/$file.out") == 0;
}

# The upgrade steps of CHANGELOG.md, by file.  They edit the old input, and its echo in the old output.
my %upgrade_steps = (
    # Leases of an hour need a setting, and a release that stops no lease gives no handover.
    leases => sub {
        s/^(?=CREATE VIEW pool)/SET snowflake.failover_margin = 0;\n/m;
        s/^CALL snowflake_release[(]'1000'[)].*\n.*\n(?:gap\n.*\n)?//m;
    },

    # Old partitions that were made by hand say when the job last ran.  Rows in doubt are no error any more.
    partitions => sub {
        my $in_doubt = qr/'ev', '1 day', keep => '1 day'[\$]|'changed', '1 day', keep|'fed', .*2014-01-01/;

        s/^SELECT maintain[(][\$]+'through', '1 day'[\$].*\n(?:\w+\n(?:55000 .*\n(?: {6}.*\n)+)+)?//m;
        s/'MAXVALUE'[)], rest[)];\K/ PERFORM snowflake_internal.note_call(quote_ident(name), day(-1));/;
        s/^SELECT .*maintain[(][\$]+(?:$in_doubt).*\n(?:\w+\n55000 .*\n(?: {6}.*\n)+)?//mg;
    },

    # It takes force to move the ids ahead of the clock, or to leave a schema with two layouts or shards.
    adopt => sub { s/snowflake_adopt[(]'a.ahead', 'id', 5\K/, force => true/g },
    bind_schema => sub { s/snowflake_bind_schema[(]'old', 9\K/, force => true/ },
    bound_layout => sub { s/^SELECT .*[(](?:'app.ev', 'other', 5, 'twitter'|'legacy', 1, '.*T01:00Z'|'odd', 6|'fed', 1|'broken', 10, :L)\K(?=[)];)/, force => true/mg },
    health => sub {
        s/get_ts[(]id[)][)];\nSELECT snowflake_bind_schema[(]'h6', 6, 'discord'\K/, force => true/;
        s/(?:h6[.]next_id[(]1[)] CHECK|STORED[)] PARTITION BY RANGE|ON h[.]decoded) [(]get_ts[(]id\K/, 'instagram'/g;
    });

# Where several layouts are in use, what has none of its own must be given one.
sub name_layouts {
    my $schema = qr/'(?:old|public|narrow|future|unmade|each|shardless|legacy|tweets|counting|broken|odd|fed|pasted|copy_current)'/;

    s/snowflake_(?:bind_schema[(]$schema(?:, \d+)?|adopt[(](?:'own', 'id'|'legacy.t', 'id', 1))\K(?=[)]|, force|, dry_run)/, layout => 'instagram'/g;
    s/snowflake_bind_schema[(]%L, 1\K[)]/, ''instagram'')/;
    s/make_id[(](?:clock_timestamp[(][)]|now[(][)] [+] interval '1 hour', 1,)[^()]*\K[)]/, 'instagram')/g;
    return;
}

sub take_upgrade_steps {
    my ($tree) = @_;

    for my $path (glob "$tree/sql/*.sql $tree/expected/*.out") {
        my ($file) = $path =~ /(\w+)[.]\w+$/;
        local $_ = slurp_file($path);
        $upgrade_steps{$file}->() if $upgrade_steps{$file};
        name_layouts() if $file =~ /bind_schema|bound_layout|copy/;

        # Nothing is known to be unused after an advance.
        s/^SELECT snowflake_rewind[(]\K(?=[)];)/force => true/mg;
        unlink $path;
        append_to_file($path, $_);
    }
    return;
}

sub run_suite {
    my ($release, $compare) = @_;
    my $source = Snowflake::Installation::source($release);
    my $installation = Snowflake::Installation->new->install($release);
    my $server = $installation->launch("from_$release", bare => 1);
    my $tree = PostgreSQL::Test::Utils::tempdir_short();

    $server->sql(q{CREATE DATABASE updated TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'});
    my $names = $server->sql('CREATE EXTENSION snowflake; SELECT array_agg(DISTINCT proname) FROM pg_proc', db => 'updated');
    $installation->install('current');
    $server->restart;
    $server->sql('ALTER EXTENSION snowflake UPDATE', db => 'updated');

    # catalog.sql lists the functions that are not marked as internal, and must find the old ones unchanged.
    $server->sql(<<~"SQL", db => 'updated');
        SELECT format('COMMENT ON ROUTINE %s IS %L', oid::regprocedure, 'internal') FROM pg_proc
        WHERE proname <> ALL ('$names') OR proname = 'snowflake_rewind' AND pronargs = 1
           OR '$release' = '1.0' AND oid >= 16384 AND 'name'::regtype = ANY (proargtypes) AND 'force' = ANY (proargnames) \\gexec
        SQL

    local $ENV{DIFFERENTIAL_ROUNDS} = 100;    # regress.pl has more
    my @files = map {m{(\w+)[.]out}} glob "$source/expected/*.out";
    my @left_out = $release eq '1.0' ? () : grep { is_left_out($source, $_) } @files;
    system_or_bail('cp', '-R', (map {"$source/$_"} qw(Makefile snowflake.control sql expected)), $tree);
    take_upgrade_steps($tree);
    $server->run_regress($tree, 'REGRESS_OPTS=--use-existing --dbname=updated', "REGRESS_SKIP=@left_out");

    for my $file (@files) {
        next if grep { $_ eq $file } @left_out;
        my ($wanted, $result) = $compare->($file, map { slurp_file("$tree/$_/$file.out") } qw(expected results));

        # Ticks start at random, so the buckets of id % 16 are not exactly even.
        s/^buckets[|]min[|]max\n\K.*//m for $wanted, $result;

        # An omitted layout is marked, and a hint names the schema, and a later procedure.
        $result =~ s/ (?:CALL|run|consider|see|with) \Kpublic[.](?=snowflake_(?:claim|hand_over|release|rewind|lease|shards))//g;
        $result =~ s/snowflake_internal[.]assumed[(]('\w+')[)]/$1/g;
        $result =~ s/CALL snowflake_\Khand_over(?=[(].{0,3}[)] where it is now)/release/g;
        is_deeply([ split /\n/, $result ], [ split /\n/, $wanted ], "$release: $file");
    }
    return $server->stop;
}

for my $suite ([ '1.0', \&compare_with_1_0 ], [ '1.1', \&compare_with_1_1 ]) {
  SKIP: {
        skip $_, 1 for Snowflake::Installation::lacks($suite->[0]) || ();
        run_suite(@{$suite});
    }
}

done_testing;
