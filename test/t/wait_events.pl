# What pg_stat_activity shows of a call that waits, and of its connection afterwards.
use strict;
use warnings;

use Test::More;

use Snowflake::Server;

# commit_delay, which stands in for a slow disk, needs fsync.
my $server = Snowflake::Server->launch('waits', conf => [ 'fsync = on', 'commit_siblings = 0', 'snowflake.burst_window = 0' ]);
my $named = $server->pg_version >= 17;
my ($holder, $waiter, $blocker) = map { $server->session } 1 .. 3;

# The extension's locks, as src/base/locks.h numbers them.  The column for that changed in 16.
my $renewal_lock = q{locktype = 'spectoken' AND coalesce(classid, objid) = 1};
my $throttle_lock = q{locktype = 'spectoken' AND coalesce(classid, objid) = 2};
my $user_lock = q{locktype = 'advisory' AND objsubid = 1};

# Wait until the session shows this event, while it has a lock that meets the condition.
sub shows {
    my ($session, $event, $lock, $name) = @_;

    $server->wait_until("EXISTS (SELECT FROM pg_stat_activity JOIN pg_locks USING (pid) WHERE $lock "
          . "AND wait_event_type || '/' || wait_event = '$event' AND pid = " . $session->pid . ')');
    return pass("$name: $event");
}

sub cancel {
    my ($session) = @_;

    $blocker->sql('SELECT pg_cancel_backend(' . $session->pid . ')');
    return ($session->outcome)[1];
}

sub reports_normally {
    my ($session, $name) = @_;

    $blocker->sql('SELECT pg_advisory_lock(1)');
    $session->submit('SELECT pg_advisory_xact_lock(1)');
    shows($session, 'Lock/advisory', "$user_lock AND NOT granted", "a later wait, $name");
    $blocker->sql('SELECT pg_advisory_unlock(1)');
    return $session->rows;
}

# The statement goes on until it is stopped, and keeps meeting the lock that $holder has.
sub check_queue {
    my ($what, $statement, $lock) = @_;

    $waiter->submit($statement);
    shows($waiter, 'Lock/spectoken', "$lock AND NOT granted", "a wait for $what");
    like(cancel($waiter), qr/57014/, 'can be cancelled');
    reports_normally($waiter, 'after the cancel');

    $waiter->submit("SET lock_timeout = '10ms'; SET statement_timeout = '500ms'; $statement");
    like(($waiter->outcome)[1], qr/57014/, "a wait for $what obeys statement_timeout, and not lock_timeout");
    $waiter->sql('RESET lock_timeout; RESET statement_timeout');
    return reports_normally($waiter, 'after the timeout');
}

sub forever {
    my ($statements) = @_;
    return "DO \$\$ BEGIN LOOP $statements; END LOOP; END \$\$";
}

# Two ids a second.
my $overload = q{SELECT count(*) FROM next_ids(5, 1000, 'instagram, epoch=2026-01-01, tick=1s, sequence=1')};
$holder->submit($overload);
shows($holder, $named ? 'Extension/SnowflakeThrottle' : 'Extension/Extension', "$throttle_lock AND granted", 'a throttled call sleeps');
check_queue('the throttle', $overload, $throttle_lock);
cancel($holder);
reports_normally($holder, 'after a sleep');

# Each flush of this session's takes 100 ms, and keeps the others from writing WAL.
my $renewals = forever(q{PERFORM snowflake_advance(min_id(clock_timestamp() + interval '1 hour'))});
$holder->sql('SET commit_delay = 100000');
$holder->submit($renewals);
check_queue('a renewal', forever('PERFORM count(*) FROM snowflake_status'), $renewal_lock);
cancel($holder);

# Behind slow commits, a flush shows the server's own event.
$holder->sql('CREATE TABLE commits ()');
$holder->submit(forever('INSERT INTO commits DEFAULT VALUES; COMMIT'));
$waiter->submit($renewals);
shows($waiter, 'LWLock/WALWrite', "$renewal_lock AND granted", 'a renewal flushes');
cancel($_) for $holder, $waiter;
reports_normally($waiter, 'after a flush');

# A wait that ends by itself leaves no event behind either.
$waiter->sql(q{SELECT snowflake_advance(min_id(now() + interval '2 hours'))});
$server->wait_until(q{wait_event = 'ClientRead' FROM pg_stat_activity WHERE pid = } . $waiter->pid);
pass('an idle connection shows none of our events');

done_testing;
