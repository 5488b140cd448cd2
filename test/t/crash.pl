# With the clock frozen, no id comes back after a crash, whatever became of its transaction.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;
use Snowflake::Witness;

my $query = Snowflake::Witness::query();

# The WAL writer and the background writer are slowed, so that only our own flush can help.
my @lazy = ('wal_writer_delay = 10s', 'bgwriter_delay = 10s', 'max_prepared_transactions = 2');
my %configurations = (
    replica => [ 'wal_level = replica' ],
    asynchronous => [ 'wal_level = replica', 'synchronous_commit = off' ],
    minimal => [ 'wal_level = minimal' ]);
my %faults = ('kill -9' => 'kill_backend', 'an immediate shutdown' => 'crash');
my %transactions = (
    'a bare SELECT' => $query,
    'a committed transaction' => "BEGIN; $query; COMMIT",
    'an open transaction' => "BEGIN; $query",
    'a rolled-back transaction' => "BEGIN; $query; ROLLBACK",
    'a rolled-back savepoint' => "BEGIN; SAVEPOINT s; $query; ROLLBACK TO s");

for my $name (sort keys %configurations) {
    my $server = Snowflake::Server->launch($name,
        clock => '2027-01-01 00:00:00',
        conf => [ @lazy, @{ $configurations{$name} } ]);
    my $witness = Snowflake::Witness->new;
    my $previous = 'the start';

    # Each draw is checked against everything before the fault that precedes it.
    $server->sql('CHECKPOINT');
    for my $transaction (sort keys %transactions) {
        for my $fault (sort keys %faults) {
            my $session = $server->session;

            $witness->check($session->sql($transactions{$transaction}), "$name: after $previous");
            $server->can($faults{$fault})->($server);
            $previous = "$transaction and $fault";
        }
    }
    $witness->check($server->sql("BEGIN; $query; PREPARE TRANSACTION 'p'"), "$name: after $previous");
    $witness->draw($server, "$name: beside a prepared transaction");
    $server->crash;
    $witness->draw($server, "$name: after a crash with a prepared transaction");
    $server->sql(q{ROLLBACK PREPARED 'p'});

    $server->stop;
    $server->set_clock('2026-12-31 23:00:00');
    $server->start;
    $witness->draw($server, "$name: after a clean restart with the clock an hour back");

    my $ahead = $server->sql(q{SELECT min_id('2027-01-01 12:00')});
    my $session = $server->session;
    $session->sql("BEGIN; SELECT snowflake_advance($ahead)");
    $server->crash;
    is($server->sql("SELECT get_ts(next_id(1)) > get_ts($ahead)"), 't', "$name: an advance is durable on return");
    $server->stop;
}

done_testing;
