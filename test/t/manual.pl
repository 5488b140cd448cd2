# The examples of the README and the manual, each page on a new server.  Those that
# need several servers are in servers.pl, and the scripts of examples/ have tests of their own.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use File::Basename qw(basename dirname);

use Snowflake::Manual;
use Snowflake::Server;

sub leads_somewhere {
    my ($page, $link) = @_;
    my ($file, $anchor) = split /\#/, $link;
    my $target = $file eq '' ? $page : dirname($page) . "/$file";

    return -e $target if !-e $target || !defined $anchor;
    return grep { $anchor eq lc s/[^\w -]//gr =~ tr/ /-/r } slurp_file($target) =~ /^\#+ (.*)/mg;
}

for my $page (glob '*.md docs/*.md') {
    my $text = slurp_file($page);
    my @broken = grep { !leads_somewhere($page, $_) } $text =~ /\]\((?!https:)([^)]+)/g;
    is("@broken", '', "$page: every link leads somewhere");
    next if $text !~ /^```sql/m || $page =~ m{^docs/servers[.]md$};

    my $server = Snowflake::Server->launch(basename($page, '.md'), clock => Snowflake::Manual::clock(), bare => 1);
    $server->sql(Snowflake::Manual::set_up()) if $page ne 'README.md';
    Snowflake::Manual->new($page, $server)->run_until;
    $server->stop;
}

# Two recipes print nothing, so their effect is checked here.
my $adopted = Snowflake::Server->launch('adopted', bare => 1);
$adopted->sql(Snowflake::Manual::set_up());
my $recipes = Snowflake::Manual->new('docs/adopting.md', $adopted);
$recipes->run_until('In batches');
$adopted->sql(q{INSERT INTO orders SELECT n, timestamptz '2021-01-01Z' + n * interval '1 s' FROM generate_series(1, 10500) n});
$recipes->run_until;
is($adopted->sql('SELECT count(*) FROM orders WHERE get_ts(id) = created_at'), 10_502, 'the batches renumber every old row');
is($adopted->sql(q{SELECT snowflake.get_shard(shop.id_generator(), 'instagram, epoch=2020-01-01'), pg_sequence_last_value('shop.counter')}),
    '5|1', 'the old name of a generator reaches ours');

# In this layout a day has fewer ids than the largest old serial value of the default.
my $small = Snowflake::Server->launch('small', bare => 1);
my ($renumber) = slurp_file('docs/adopting.md') =~ /^(UPDATE orders SET id = .*;)$/m;
is($small->sql(Snowflake::Manual::set_up() =~ s/'public', 0\K/, 'js53, epoch=2020-04-29'/r . <<~"SQL"), "\n0\nt", 'history comes into js53, once');
    CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT next_id(), created_at timestamptz);
    INSERT INTO orders VALUES (1, '2020-05-01Z');
    $renumber
    WITH again AS (@{[ $renumber =~ s/;/ RETURNING id/r ]}) SELECT count(*) FROM again;
    SELECT get_ts(id) = created_at FROM orders
    SQL

my $reference = slurp_file('docs/reference.md');
my @names = split /\n/, Snowflake::Server->launch('catalog')->sql(<<~'SQL');
    LOAD 'snowflake';
    SELECT name FROM pg_settings WHERE name ~ '^snowflake[.]'
    UNION
    SELECT substring((pg_identify_object(classid, objid, 0)).identity FROM '[.](\w+)')
    FROM pg_depend JOIN pg_extension e ON e.oid = refobjid AND extname = 'snowflake'
    JOIN pg_description d ON (d.classoid, d.objoid) = (classid, objid)
    WHERE description !~ '^(internal|I/O|implementation|planner support|hash$|less-equal)'
      AND classid <> 'pg_operator'::regclass
    SQL
cmp_ok(scalar @names, '>', 25, 'the public names were found');
is(join(' ', grep { $reference !~ /`\Q$_\E\b/ } @names), '', 'and each is in the reference');

done_testing;
