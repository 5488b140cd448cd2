# Early minor releases mark a page dirty only after its generic WAL record.  gdb stops a renewal
# between the two, while a checkpoint runs.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use IPC::Run ();

use Snowflake::Server;
use Snowflake::Witness;

plan skip_all => 'this needs gdb, and a server before 14.10, 15.5 or 16.1'
  if (run_command([ $ENV{PG_CONFIG}, '--version' ]))[0] !~ / (?:14[.][0-9]|15[.][0-4]|16[.]0)\b/ || system('gdb --version >/dev/null 2>&1');

my $server = Snowflake::Server->launch('early', clock => '2027-01-01 00:00:00');
my ($user, $operator) = map { $server->session } 1 .. 2;
my $witness = Snowflake::Witness->new;

$witness->draw($user, 'first ids');
$server->sql('CHECKPOINT');
$server->set_clock('2027-01-01 00:00:03');

my ($commands, $answers) = ("break GenericXLogFinish\ncontinue\ntbreak XLogInsert\ncontinue\nfinish\necho between\\n\n", '');
my $gdb = IPC::Run::start([ 'gdb', '-q', '-p', $user->pid ], \$commands, '>&', \$answers, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
$gdb->pump while $answers !~ /Continuing/;
$user->submit('SELECT next_id(5)');
$gdb->pump while $answers !~ /between/;

$operator->submit('CHECKPOINT');
$server->wait_until(q{count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'BufferContent' OR (query = 'CHECKPOINT;' AND state = 'idle')});
$commands = "delete\ndetach\nquit\n";
$gdb->finish;
$operator->rows;
my $id = $user->rows;

$server->crash;
cmp_ok($server->sql('SELECT min_id(to_timestamp(last_value / 1000.0)) FROM snowflake_horizon'), '>', $id, 'the horizon outlives the checkpoint and a crash');
$witness->draw($server, 'and ids go on');

done_testing;
