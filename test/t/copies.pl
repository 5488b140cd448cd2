# Claims stay with the database, and a copy of it holds nothing.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('original',
    bare => 1,
    clock => '2027-01-01 00:00:00',
    init => [ allows_streaming => 'logical' ],
    conf => [ 'wal_sender_timeout = 0', 'wal_receiver_timeout = 0', 'wal_retrieve_retry_interval = 1ms' ]);
my $folder = $server->basedir;
my $is_copy = qr/42501: this database is a copy, and holds no shard\n.*\nHINT: .*snowflake_claim/;
my $raise = q{SELECT count(setval(format('%I.%I', schemaname, sequencename), coalesce(last_value, 1) + 1000)) FROM pg_sequences};
my $restart = q{SELECT format('ALTER SEQUENCE %I.%I RESTART', schemaname, sequencename) FROM pg_sequences \gexec};
my $ranges = q{SELECT string_agg(concat_ws(' ', first_shard, last_shard, state), ', ') FROM snowflake_shards};
my $holdings = '0 7 held, 8 8 released, 9 9 leased';

sub database {
    my ($name) = @_;

    $server->sql("CREATE DATABASE $name OWNER owner; GRANT CREATE ON DATABASE $name TO guest");
    $server->sql('GRANT CREATE ON SCHEMA public TO guest', db => $name) if $name eq 'by_a_guest';
    return (db => $name, user => 'owner');
}

sub restore {
    my ($name, $from, $options, $user) = @_;
    my %copy = (database($name), $user ? (user => $user) : ());

    system_or_bail('pg_dump', '--no-sync', '-f', "$folder/dump", @{$options}, $from);
    is(($server->attempt("\\i $folder/dump", %copy))[1], '', "$name: restores");
    return %copy;
}

$server->sql('CREATE ROLE owner LOGIN; CREATE ROLE guest LOGIN');
my %app = database('app');
$server->sql('CREATE EXTENSION snowflake; CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_id(5)); INSERT INTO photos DEFAULT VALUES', %app);

# Without claims, all is as under 1.0.
$server->sql("$raise; $restart", db => 'app');
my %copy = restore('unclaimed', $server->connection(%app), []);
is($server->sql($ranges, %{$_}), '0 2147483647 held', "$_->{db}: holds everything") for \%app, \%copy;

$server->sql('CREATE SCHEMA snowflake_claims', db => 'app', user => 'guest');
is($server->sql('SELECT get_shard(next_id(5))', %app), 5, "another role's schema does not stop a database in use");

# That role could drop the mark, or keep it out of dumps, if it were left to it.
my %guest = (%app, user => 'guest');
$server->sql('CREATE TABLE snowflake_claims.mine ()', %guest);
$server->refuses($_, qr/42P06: schema "snowflake_claims" belongs to role "guest", and is not empty/, "a table in it stops $_", %app)
  for q{SELECT snowflake_claim('0-9')}, q{CALL snowflake_release('8-9')};
$server->sql(<<~'SQL', %guest);
    DROP TABLE snowflake_claims.mine;
    GRANT ALL ON SCHEMA snowflake_claims TO PUBLIC;
    CREATE SCHEMA own;
    CREATE EXTENSION tcn SCHEMA own;
    ALTER EXTENSION tcn ADD SCHEMA snowflake_claims;
    SQL
$server->sql(q{SELECT snowflake_claim('0-9'); CALL snowflake_release('8-9')}, %app);
$server->refuses($_, qr/42501/, "an empty one is replaced, so its maker cannot $_", %guest)
  for 'DROP SCHEMA snowflake_claims', 'CREATE TABLE snowflake_claims.mine ()';
is($server->sql(q{DROP EXTENSION tcn; DROP SCHEMA own; SELECT to_regnamespace('snowflake_claims')}, %guest),
    'snowflake_claims', 'nor drop it with an extension');

my $lease = join ', ', map {"'$_'"} (split /[|]/, $server->sql(q{CALL snowflake_lease('9', '50 s')}, %app))[ 0, 1 ];
$server->sql("$raise; $restart", db => 'app');
$server->sql('CREATE PUBLICATION everything FOR ALL TABLES', db => 'app');
is($server->sql('SELECT string_agg(tablename, NULL) FROM pg_publication_tables; DROP PUBLICATION everything', db => 'app'),
    'photos', 'nothing of ours is published');
$server->sql('ALTER DATABASE app RENAME TO renamed');
%app = (db => 'renamed', user => 'owner');
is($server->sql($ranges, %app), $holdings, 'sequence tools and a new name change no claim');

$server->backup('base');
my $standby = $server->launch_copy('standby', clock => '2027-01-01 00:00:00');
is($standby->sql($ranges, %app), $holdings, 'a standby shows the claims');
$standby->refuses($_, qr/25006/, "but refuses $_", %app) for q{CALL snowflake_release('5')}, q{SELECT snowflake_claim('20')};

$server->sql('CREATE DATABASE app TEMPLATE renamed OWNER owner');
my %copies = (
    template => { db => 'app', user => 'owner' },
    map { $_->[0] => { restore(@{$_}) } } [ 'plain', $server->connection(%app), [] ],
    [ 'from_standby', $standby->connection(%app), [] ],
    [ 'schema_only', $server->connection(%app), ['--schema-only'] ],
    [ 'by_a_guest', $server->connection(%app), [qw(--no-owner --no-acl --no-comments)], 'guest' ]);
for my $name (sort keys %copies) {
    $server->sql($restart, db => $copies{$name}{db});
    $server->refuses('INSERT INTO photos DEFAULT VALUES', $is_copy, "$name: refuses to generate", %{ $copies{$name} });
    is($server->sql($ranges, %{ $copies{$name} }), '', "$name: shows no shard");
}
$server->refuses('SELECT next_id(5)', $is_copy, 'nor does a copy of a copy', restore('second_hand', $server->connection(db => 'app'), []));

# The restore reports that the schema exists, but need not stop for that.
my %awaited = database('awaited');
$server->sql('CREATE SCHEMA snowflake_claims', %awaited, user => 'guest');
system_or_bail('pg_dump', '--no-sync', '-f', "$folder/dump", $server->connection(%app));
$server->attempt("\\set ON_ERROR_STOP off\n\\i $folder/dump", %awaited);
$server->attempt('DROP SCHEMA snowflake_claims', %awaited, user => 'guest');
$server->refuses('SELECT next_id(5)', $is_copy, 'nor one where another role made the mark beforehand', %awaited);

$server->attempt(q{CALL snowflake_release('5'); REVOKE UPDATE ON snowflake_horizon FROM guest}, db => 'by_a_guest');
$server->refuses('SELECT next_id(5)', $is_copy, 'nor one whose restorer has lost its rights', db => 'by_a_guest');

is($server->sql(q{SELECT snowflake_claim('9', force => true); SELECT nspowner::regrole FROM pg_namespace WHERE nspname = 'snowflake_claims'},
    db => 'by_a_guest'), "\npg_database_owner", 'a claim takes the mark from the restorer');

for my $name (qw(plain template)) {
    %copy = %{ $copies{$name} };
    $server->refuses($_, $is_copy, "$name: refuses $_", %copy)
      for q{CALL snowflake_lease('8', '1 min')}, "CALL snowflake_renew_lease($lease, '1 min')", q{CALL snowflake_hand_over('5')};
    like(join('', $server->attempt(q{CALL snowflake_release('5'); SELECT next_id(6)}, %copy)), qr/\Ainfinity.*$is_copy/s,
        "$name: a release gives it nothing");
    $server->refuses(q{SELECT snowflake_claim('5')}, qr/55000: claiming in a copy/, "$name: a claim needs more", %copy);
    is($server->sql("SELECT snowflake_claim('9', force => true); SELECT get_shard(next_id(9)); $ranges", %copy),
        "\n9\n9 9 held", "$name: and then gives it just that");
    $server->refuses(q{SELECT snowflake_claim('5')}, qr/55000: claiming in a copy/, "$name: as does the next claim", %copy);
}

system_or_bail('pg_dump', '--no-sync', '-Fc', '-f', "$folder/archive", $server->connection(%app));
my $connected = $server->session(%copy);
$connected->sql('SELECT next_id(9)');
command_ok([ qw(pg_restore --clean --exit-on-error -d), $server->connection(%copy), "$folder/archive" ], 'a copy with claims is refreshed');
like(($connected->submit('SELECT next_id(9)')->outcome)[1], $is_copy, 'and holds nothing again');
is($server->sql("SELECT snowflake_claim('9', force => true); DROP EXTENSION snowflake CASCADE; SELECT to_regnamespace('snowflake_claims')", %copy),
    "\n", 'the mark goes with the extension');

# A release waits for an asynchronous standby too, while that is connected.
$server->wait_for_catchup($standby);
my $receiver = $standby->sql('SELECT pid FROM pg_stat_wal_receiver');
my $releaser = $server->session(db => 'unclaimed');
kill 'STOP', $receiver;
$releaser->submit(q{CALL snowflake_release('5')});
my $waited = eval {
    $server->wait_until(q{wait_event IN ('SnowflakeStandby', 'Extension') FROM pg_stat_activity WHERE pid = } . $releaser->pid);
    1;
};
kill 'CONT', $receiver;
ok($waited && $releaser->rows, 'a release returns once a standby that lags has it');

# With the standby made synchronous and stopped, nothing is returned that it lacks.
my $user = $server->session(%app);
$server->sql(q{ALTER SYSTEM SET synchronous_standby_names = 'standby'});
$server->reload_for($user, 'synchronous_standby_names', 'standby');
$standby->stop;
for my $call (q{snowflake_release('5')}, q{snowflake_release('5')}, q{snowflake_lease('8', '50 s')}, "snowflake_renew_lease($lease, '1 min')") {
    $user->submit("CALL $call");
    $server->wait_until(q{wait_event IN ('SnowflakeStandby', 'Extension') FROM pg_stat_activity WHERE pid = } . $user->pid);
    $server->sql('SELECT pg_cancel_backend(' . $user->pid . ')');
    like(join('|', $user->outcome), qr/\A[|]ERROR: +57014/, "$call waits for the standby, and a cancel leaves no result");
}
$standby->start;
$user->sql(q{CALL snowflake_release('5')});
$server->stop('immediate');
$standby->promote;
is($standby->sql($ranges, %app), '0 4 held, 5 5 released, 6 7 held, 8 8 leased, 9 9 leased', 'the promoted standby has it all');
is($standby->sql('SELECT get_shard(next_id(6))', %app), 6, 'and generates');
$standby->refuses('SELECT next_id(5)', $is_copy, 'while a copy stays one', db => 'from_standby');

done_testing;
