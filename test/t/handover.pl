# A shard changes hands under load, to a server whose clock is an hour behind.
use strict;
use warnings;

use Test::More;

use Snowflake::Clients;
use Snowflake::Server;

# Nothing reaches the disk unless it is flushed on purpose.
my @lazy = ('synchronous_commit = off', 'wal_writer_delay = 10s', 'max_prepared_transactions = 1');
my ($holder, $heir) = map { Snowflake::Server->launch($_, clock => '2027-01-01 00:00:00', conf => \@lazy) } qw(one two);
my $refused = qr/42501: this database has released shard 5/;
$_->sql('CHECKPOINT') for $holder, $heir;

# On a frozen clock each of these would take the shortcut, and none takes a lock.
my %running = map { $_ => $holder->session } 'next_id(5) FROM (SELECT generate_series(1, 9)) s', 'next_ids(5, 9)';
$running{$_}->sql("BEGIN ISOLATION LEVEL REPEATABLE READ; DECLARE ids CURSOR FOR SELECT $_; FETCH 2 ids") for sort keys %running;
my $waiting = $holder->session;
$waiting->sql('BEGIN; SELECT next_id(6); PREPARE draw (integer) AS SELECT next_id($1); EXECUTE draw(6)');
my $handover = $holder->sql(q{CALL snowflake_release('5')});
like(($running{$_}->submit('FETCH ids')->outcome)[1], $refused, "a release binds a cursor over $_") for sort keys %running;
like($waiting->sql('EXECUTE draw(6)'), qr/\A\d+\z/, 'and leaves the other shards');

my $claimer = $holder->session;
$claimer->sql("BEGIN; SELECT snowflake_claim('5', '$handover'); PREPARE TRANSACTION 'claim'");
$holder->refuses('SELECT next_id(5)', $refused, 'a claim binds nobody else until it commits');
$holder->sql(q{COMMIT PREPARED 'claim'});
like($waiting->sql('EXECUTE draw(5); COMMIT'), qr/\A\d+\z/, 'and then serves an open transaction too');

my $idle = $heir->session;
$idle->sql('SELECT next_id(5)');
$heir->sql(q{SELECT snowflake_claim('none')});
like(($idle->submit('SELECT next_id(5)')->outcome)[1], qr/42501: this database has not claimed shard 5/, 'a first claim binds the next statement');
$heir->crash;
$heir->refuses('SELECT next_id(5)', qr/42501/, 'and outlasts a crash');
is($heir->sql(q{CALL snowflake_release('5')}), 'infinity', "a release in the wrong place gives no handover, at try $_") for 1, 2;
$heir->refuses(q{CALL snowflake_hand_over('5')}, qr/55000: this database has neither held nor leased shard 5/, 'and handing over is refused');

# A statement that draws until it is refused, and then gives the time of its last id.
my $endless = <<~'SQL';
    CREATE FUNCTION pg_temp.last_stamp() RETURNS timestamptz LANGUAGE plpgsql AS $$
    DECLARE
        id bigint;
    BEGIN
        LOOP id := next_id(5, 'twitter'); END LOOP;
    EXCEPTION WHEN insufficient_privilege THEN
        RETURN get_ts(id, 'twitter');
    END $$;
    SELECT pg_temp.last_stamp()
    SQL

$_->set_clock('+100d') for $holder, $heir;
my $clients = Snowflake::Clients->new($holder->connection);
for my $crash ('nobody', map { ("holder $_", "heir $_") } 'before the release', 'after the release', 'during the claim', 'after the claim') {
    my $at = sub { ({ holder => $holder, heir => $heir }->{$1})->crash if $crash =~ /^(\w+) $_[0]$/ };

    $holder->set_clock('+8640000');
    $heir->set_clock('+8636400');
    $clients->wait_for_ids;
    $at->('before the release');

    my $statement = $holder->session->submit($endless);
    $holder->wait_until('count(*) > 0 FROM snowflake_status WHERE sequence_bits = 12');
    $holder->wait_until(q{state = 'active' AND query ~ '^SELECT pg_temp' FROM pg_stat_activity WHERE pid = } . $statement->pid);
    $clients->wait_for_ids;
    $clients->point_at($heir->connection);
    $handover = $holder->sql(q{CALL snowflake_release('5')});
    my $last_stamp = $statement->rows;
    $at->('after the release');

    my $claim = "SELECT snowflake_claim('5', '$handover')";
    $claimer = $heir->session;
    $claimer->sql("BEGIN; $claim");
    $at->('during the claim');
    undef $claimer;
    $heir->sql($claim);
    $at->('after the claim');

    is($heir->sql("SELECT '$last_stamp' <= timestamptz '$handover' AND '$handover' < get_ts(next_id(5))"),
        't', "crash of $crash: the handover parts the old holder's ids from the new one's");
    $holder->refuses('SELECT next_id(5)', $refused, "crash of $crash: the old holder is done");
    ($holder, $heir) = ($heir, $holder);
}
$clients->wait_for_ids;
note($clients->finish);

done_testing;
