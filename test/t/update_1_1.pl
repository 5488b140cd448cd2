# What was made with the real release 1.1 works under this library, and through the update.  The clock is frozen.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;
use Snowflake::Portable;
use Snowflake::Witness;

my $release = $ENV{RELEASE_1_1} or plan skip_all => 'release 1.1 is not in the git history';
my $installation = Snowflake::Installation->new($release);
my $server = $installation->launch('updated', bare => 1, clock => '2027-01-01 00:00:00');
my $update = 'ALTER EXTENSION snowflake UPDATE';
my $version = q{SELECT extversion FROM pg_extension WHERE extname = 'snowflake'};
my $is_copy = qr/42501: this database is a copy/;

sub database {
    my ($name, $user) = @_;

    $server->sql("CREATE DATABASE $name OWNER owner; GRANT CREATE ON DATABASE $name TO guest");
    return (db => $name, user => $user);
}

sub lines {
    my ($query, %database) = @_;
    return [ split /\n/, $server->sql($query, %database) ];
}

sub dump_of {
    my ($name) = @_;
    my $file = $server->basedir . "/$name.dump";

    system_or_bail('pg_dump', '--no-sync', '-f', $file, $server->connection(db => $name));
    return $file;
}

sub restore {
    my ($file, $name, $user) = @_;
    my %copy = database($name, $user);

    is(($server->attempt("\\i $file", %copy))[1], '', "$name: restores");
    return %copy;
}

# Under 1.1.
$server->sql('CREATE ROLE owner LOGIN; CREATE ROLE guest LOGIN');
my %installers = (superuser => [ undef, 'public' ], owner => [ 'owner', '"50%off"' ], guest => [ 'guest', 'own' ]);
my %create = map { $_ => "CREATE SCHEMA IF NOT EXISTS $installers{$_}[1]; CREATE EXTENSION snowflake SCHEMA $installers{$_}[1]" }
  keys %installers;
$server->sql($create{$_}, database("released_$_", $installers{$_}[0])) for keys %installers;

my %app = database('app', 'owner');
my $maintain = q{SELECT count(*) FROM snowflake_maintain_partitions('logs', '1 day')};
$server->sql(slurp_file("$release/test/every_feature.sql") . <<~"SQL", %app);
    CREATE TABLE logs (id bigint PRIMARY KEY DEFAULT next_id(6)) PARTITION BY RANGE (id);
    $maintain;
    INSERT INTO logs DEFAULT VALUES;
    SELECT snowflake_claim('0-109');
    CALL snowflake_release('100-109');
    SELECT snowflake_advance(min_id(now() + interval '1 hour'));
    SQL
my $lease = join ', ', map {"'$_'"} (split /[|]/, $server->sql(q{CALL snowflake_lease('100', '1 hour')}, %app))[ 0, 1 ];
my $witness = Snowflake::Witness->new;
$witness->draw($server, 'ids under 1.1', %app);

my $contents = 'TABLE contents; SELECT tableoid::regclass, id FROM logs ORDER BY id';
my $records = 'TABLE snowflake_shards; TABLE snowflake_horizon; SELECT limit_ms, in_use FROM snowflake_internal.horizon';
my %before = map { $_ => lines($_, %app) } $contents, $records;
my ($old_dump, $old_witness) = (dump_of('app'), $witness->copy);
is($server->sql($version, %app), '1.1', 'all that was under 1.1');

# What the maker of a schema snowflake_claims did with it after the first claim.
my %marks = (dropped => 'DROP SCHEMA snowflake_claims', kept => '', filled => 'CREATE TABLE snowflake_claims.mine AS SELECT 42');
for my $name (keys %marks) {
    my %owner = database($name, 'owner');

    $server->sql('CREATE EXTENSION snowflake; SELECT next_id(5)', %owner);
    $server->sql('CREATE SCHEMA snowflake_claims', %owner, user => 'guest');
    $server->sql(q{SELECT snowflake_claim('5')}, %owner);
    $server->sql($marks{$name}, %owner, user => 'guest');
}
restore(dump_of('filled'), 'filled_copy');
$server->sql(q{CREATE EXTENSION snowflake; CREATE SCHEMA snowflake_claims CREATE TABLE mine (); SELECT snowflake_claim('5', force => true)},
    database('owners', 'owner'));

my %portable = database('portable', 'owner');
my $portable_witness = Snowflake::Witness->new;
$server->sql(<<~"SQL", %portable);
    \\i $release/sql/portable/snowflake.sql
    CREATE TABLE photos (id snowflake_id PRIMARY KEY DEFAULT next_id(5));
    SQL
$portable_witness->draw($server, 'ids under the SQL edition of 1.1', %portable);

$installation->install;
$server->restart;

sub check_database {
    my ($name, $ids, %database) = @_;

    is_deeply(lines($contents, %database), $before{$contents}, "$name: every row and index is in its place");
    $ids->draw($server, "$name: ids are past those before", %database);
    is(($server->attempt('BEGIN; CALL insert_everywhere(); INSERT INTO logs DEFAULT VALUES; ROLLBACK', %database))[1],
        '', "$name: every DEFAULT works");
    return;
}

is_deeply(lines($records, %app), $before{$records}, 'not updated: the horizon, the claims and the lease are there');
check_database('not updated', $witness, %app);
$server->refuses('SELECT next_id(101)', qr/42501: .* released/, 'not updated: a released shard is refused', %app);
is($server->sql("CALL snowflake_renew_lease($lease, '2 hours') \\gset\nSELECT valid_until - valid_from >= '2 hours' FROM snowflake_shards WHERE lessee = 'owner'", %app),
    't', 'not updated: the lease is renewed');

$before{$records} = lines($records, %app);
is(join('', $server->attempt("$update; $version", %app)), '1.2', 'the owner updates, without a word');
is_deeply(lines($records, %app), $before{$records}, 'updated: the horizon, the claims and the lease are as they were');
$server->crash;
check_database('updated', $witness, %app);
$server->refuses(q{CALL snowflake_lease('100', '1 hour')}, qr/53400/, 'updated: the leased shard is not given again', %app);
is(($server->attempt("CALL snowflake_end_lease($lease, " . (split /, /, $lease)[1] . ')', %app))[1], '', 'updated: its holder ends the lease');
is($server->sql(q{SELECT "Shard 7".get_shard("Shard 7".next_id()), "Shard 7".min_id(now()) = min_id(now(), 'sonyflake')}, %app),
    '7|t', 'updated: the bound schema has its shard and layout');
is($server->sql("$maintain; SELECT * FROM snowflake_health WHERE severity = 'error'", %app),
    0, 'updated: the partitions are known, and nothing is wrong');

for my $case ([ $old_dump, 'dump_of_1_1', $old_witness ], [ dump_of('app'), 'dump_of_updated', $witness ]) {
    my ($file, $name, $ids) = @{$case};
    my %copy = restore($file, $name, 'owner');

    $server->refuses('SELECT next_id(5)', $is_copy, "$name: is a copy", %copy);
    is($server->sql("SELECT snowflake_claim('0-99', force => true); $version", %copy), "\n1.2", "$name: at 1.2");
    check_database($name, $ids, %copy);
}

my $catalog = slurp_file('test/catalog.sql');
for my $who (sort keys %installers) {
    my %fresh = database("fresh_$who", $installers{$who}[0]);
    my %released = (%fresh, db => "released_$who");

    $server->sql($create{$who}, %fresh);
    $server->sql($update, %released);
    my $wanted = lines($catalog, %fresh);
    cmp_ok(scalar @{$wanted}, '>', 500, "$who: the catalog is described");
    is_deeply(lines($catalog, %released), $wanted, "$who: an updated catalog equals a fresh one");
}
is_deeply(lines($catalog, %app), lines("CREATE EXTENSION snowflake; $catalog", database('fresh', 'owner')), 'and so does one that is in use');
is($server->sql(q{SELECT get_shard(next_id(5)), to_regnamespace('snowflake_claims')}, db => 'released_superuser'),
    '5|', 'a database without claims gets no mark');

for my $name (sort(keys %marks), 'filled_copy') {
    like(($server->attempt($update, db => $name))[1], $name =~ /filled/ ? qr/WARNING: .* was renamed to "snowflake_claims_/ : qr/\A\z/,
        "mark $name: updates");
    $server->refuses('DROP SCHEMA snowflake_claims CASCADE', qr/42501/, "mark $name: is no longer its maker's", db => $name, user => 'guest');
    $server->refuses('SELECT next_id(5)', $is_copy, "mark $name: a dump is a copy", restore(dump_of($name), "from_$name"));
}
is($server->sql(q{SELECT 'TABLE ' || oid::regclass FROM pg_class WHERE relname = 'mine' \gexec}, db => 'filled', user => 'guest'),
    42, 'what was in the schema is kept');
$server->refuses($update, qr/42P06: .* belongs to role "owner", and is not empty/, "the owner's own schema is not renamed unasked", db => 'owners');

# The SQL edition is updated by running the new file.
my $install = Snowflake::Portable::script();
my $definitions = sub {
    return [ grep { !/^\\(?:un)?restrict/ } split /\n/, (run_command([ 'pg_dump', '--schema-only', '-T', 'photos', $server->connection(@_) ]))[0] ];
};
$server->refuses($install, qr/42501: must be owner/, 'SQL edition: another role cannot update it', %portable, user => 'guest');
$server->refuses($install, qr/42501: must be owner/, 'SQL edition: nor can a superuser', db => 'portable');
like(($server->attempt($install, %portable))[1], qr/NOTICE: .* updated from 1[.]1 to 1[.]2/, 'SQL edition: its owner can');
is_deeply($definitions->(%portable), $definitions->(Snowflake::Portable::database($server, 'fresh_portable')), 'SQL edition: it equals a fresh one');
$portable_witness->draw($server, 'SQL edition: ids are past those of 1.1', %portable, user => 'guest');
is($server->sql('INSERT INTO photos DEFAULT VALUES RETURNING get_shard(id)', %portable), 5, 'SQL edition: a DEFAULT works');

done_testing;
