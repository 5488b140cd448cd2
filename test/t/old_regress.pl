# The pg_regress files of the real release 1.0, on each catalog that this library may meet.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;

my $release = Snowflake::Installation::release_1_0() or plan skip_all => Snowflake::Installation::no_release();
my $installation = Snowflake::Installation->new;
my $server = $installation->launch('old_regress', bare => 1);

$server->sql("CREATE DATABASE $_ TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'") for qw(waiting updated);
$server->sql('CREATE EXTENSION snowflake', db => $_) for qw(waiting updated);
$installation->install;
$server->sql('ALTER EXTENSION snowflake UPDATE', db => 'updated');

# catalog.sql lists the functions that are not marked as internal, and must find those of 1.0 unchanged.
my $names = $server->sql('SELECT array_agg(DISTINCT proname) FROM pg_proc', db => 'waiting');
$server->sql(<<~"SQL", db => 'updated');
    SELECT format('COMMENT ON ROUTINE %s IS %L', oid::regprocedure, 'internal') FROM pg_proc 
    WHERE proname <> ALL ('$names') OR oid >= 16384 AND 'name'::regtype = ANY (proargtypes) AND 'force' = ANY (proargnames) \\gexec
    SQL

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
    my $added = qr/decode_id|id_(?:to|from)_text|m(?:ake|ax|in)_\w+|next_ids|snowflake_\w+|next_id(?=[|](?:shard |bigint.*[(]shard,))/;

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

local $ENV{DIFFERENTIAL_ROUNDS} = 100;    # regress.pl runs them all
for my $db (qw(waiting updated)) {
    my $tree = PostgreSQL::Test::Utils::tempdir_short();
    system_or_bail('cp', '-R', (map {"$release/$_"} qw(Makefile snowflake.control sql expected)), $tree);

    my @files = map {m{(\w+)[.]out}} glob "$release/expected/*.out";
    $server->run_regress($tree, "REGRESS_OPTS=--use-existing --dbname=$db");

    for my $file (@files) {
        my $wanted = with_new_hints(without_user_code(slurp_file("$release/expected/$file.out")));
        my $result = slurp_file("$tree/results/$file.out");

        # On 19 it costs less to join those few rows whole, with any operator class.
        $wanted =~ s/^joins\n\K4$/1/m if $file eq 'shard_ops' && $server->sql('SHOW server_version_num') >= 190_000;

        # The last part of catalog.sql creates the extension anew, and so at today's version.
        $wanted = with_exact_calls($wanted) if $db ne 'waiting' || $file eq 'catalog';
        $wanted = with_new_arguments($wanted) if $db eq 'updated';
        $result = without_additions($result) if $db eq 'updated' && $file =~ /adopt|bind_schema/ || $file eq 'catalog';
        is_deeply([ split /\n/, $result ], [ split /\n/, $wanted ], "$db: $file");
    }
}

done_testing;
