# Dumps and copies of a database carry its data and its horizon, with the clock frozen.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;
use Snowflake::Witness;

my $server = Snowflake::Server->launch('dumped', bare => 1, clock => '2027-01-01 00:00:00');
$server->sql('CREATE ROLE owner LOGIN; CREATE ROLE creator LOGIN; CREATE DATABASE app OWNER owner');
my %app = (db => 'app', user => 'owner');
$server->sql(slurp_file('test/every_feature.sql'), %app);
my $contents = $server->sql('TABLE contents; TABLE defaults', %app);
like($contents, qr/\nfound 100\n.*\nmessage .*\nrecent /s, 'the original is as intended');

my $witness = Snowflake::Witness->new;
$witness->draw($server, 'ids before the dump', %app);

my $folder = $server->basedir;
my $source = $server->connection(%app);
command_ok([ 'pg_dump', '--no-sync', '-f', "$folder/plain", $source ], 'the owner dumps as SQL');
command_ok([ 'pg_dump', '--no-sync', '-Fd', '-j2', '-f', "$folder/archive", $source ], 'and in parallel');

sub check_copy {
    my ($name, %copy) = @_;

    is($server->sql('TABLE contents; TABLE defaults', %copy), $contents, "$name: every row is in its place");
    $witness->copy->draw($server, "$name: ids are past the original's", %copy);
    is(($server->attempt('CALL insert_everywhere()', %copy))[1], '', "$name: every DEFAULT works");
    return;
}

sub empty_database {
    my ($name, $user) = @_;

    $server->sql("CREATE DATABASE $name OWNER owner; GRANT CREATE ON DATABASE $name TO $user");
    $server->sql("GRANT CREATE ON SCHEMA public TO $user", db => $name);
    return (db => $name, user => $user);
}

my %copy = empty_database('plain', 'owner');
command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', "$folder/plain", $server->connection(%copy) ], 'psql restores');
check_copy('plain', %copy);

my @restore = ('pg_restore', '--exit-on-error', "$folder/archive", '-d');
%copy = empty_database('parallel', 'owner');
command_ok([ @restore, $server->connection(%copy), '-j2' ], 'pg_restore -j restores');
check_copy('parallel', %copy);

%copy = empty_database('granted', 'creator');
command_ok([ @restore, $server->connection(%copy), '--no-owner' ], 'so does a role that only has CREATE');
check_copy('granted', %copy);

# The install script runs as a superuser, whoever restores, and so under a superuser's default privileges.
%copy = empty_database('generous', 'owner');
$server->sql(join('', map {"ALTER DEFAULT PRIVILEGES GRANT ALL ON $_ TO creator;"} qw(SEQUENCES TABLES FUNCTIONS SCHEMAS)), db => 'generous');
command_ok([ @restore, $server->connection(%copy) ], 'a restore under default privileges');
$server->refuses($_, qr/42501/, "lets no other role $_", %copy, user => 'creator')
  for 'SELECT snowflake_advance(1)', q{SELECT nextval('snowflake_horizon')}, q{CALL snowflake_lease('7', '1 s')};
is($server->sql(<<~'SQL', %copy), '', 'or change what the extension stores');
    SELECT oid::regclass, privilege_type FROM pg_class, aclexplode(relacl)
    WHERE relkind IN ('m', 'S') AND grantee = 'creator'::regrole AND privilege_type <> 'SELECT'
    SQL

# Here the restore's setval() lands on a horizon that is already in use, and is ignored.
%copy = empty_database('used', 'owner');
$server->set_clock('2026-12-31 12:00:00');
$server->sql('CREATE EXTENSION snowflake; SELECT next_id(5)', %copy);
command_ok([ @restore, $server->connection(%copy) ], 'a restore into a database that has issued ids');
is($server->sql('SELECT get_ts(next_id(5))::date', %copy), '2026-12-31', 'does not move its horizon');
my $last_id = $server->sql(q{SELECT max_id(to_timestamp(last_value / 1000.0), 'instagram') FROM snowflake_horizon}, %app);
$server->sql("SELECT snowflake_advance($last_id, force => true)", %copy);
check_copy('used and advanced', %copy);

# But with a new extension it is believed, also by a connection that is drawing under the old horizon.
%copy = empty_database('replaced', 'owner');
my $early = $server->session(%copy);
$early->sql('CREATE EXTENSION snowflake; SELECT next_id(5)');
command_ok([ @restore, $server->connection(%copy), '--clean', '--if-exists' ], 'a restore that makes the extension again');
$witness->copy->draw($early, "an open connection's ids are past the original's");
$server->set_clock('2027-01-01 00:00:00');

%copy = empty_database('prepared', 'owner');
$server->sql('CREATE EXTENSION snowflake', db => 'prepared');
command_ok([ @restore, $server->connection(%copy), '--no-comments' ], 'the owner restores where a superuser made the extension');
check_copy('prepared', %copy);

# Some tools restore a sequence as "the next value is n".  Looking at the status does not spoil a restore.
%copy = empty_database('uncalled', 'owner');
my $horizon = $server->sql('SELECT last_value FROM snowflake_horizon', %app);
$server->sql("CREATE EXTENSION snowflake; TABLE snowflake_status; SELECT snowflake_advance(1), setval('snowflake_horizon', $horizon, false)", %copy);
$server->crash;
$witness->copy->draw($server, 'a horizon that is restored with is_called = false', %copy);

$server->sql('CREATE DATABASE cloned TEMPLATE app');
check_copy('template', db => 'cloned', user => 'owner');

# Ids issued since the dump must not come back either.
my $connected = $server->session(%app);
$server->set_clock('2027-01-01 00:01:00');
$witness->draw($connected, 'ids after the dump');
$server->sql('DROP TABLE users, workers, events CASCADE', %app);    # --clean trips on any partition's primary key
command_ok([ @restore, $source, '--clean', '--if-exists' ], 'pg_restore --clean');
is($server->sql('TABLE contents; TABLE defaults', %app), $contents, 'brings the data back');
$witness->draw($connected, 'ids after it');
$server->crash;
$witness->draw($server, 'and after a crash', %app);

done_testing;
