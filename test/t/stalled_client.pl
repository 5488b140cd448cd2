# A client that stops reading keeps no lock that others need for ids, in either edition.
use strict;
use warnings;

use Carp qw(croak);
use IO::Socket::UNIX;
use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Portable;
use Snowflake::Server;

# More than a socket takes.  Each message quotes the statement that it arose in, and so is as long.
my $PADDING = ' ' x 1_000_000;

my $server = Snowflake::Server->launch('stalled',
    conf => [ 'log_min_messages = panic', 'log_lock_waits = on', 'deadlock_timeout = 10ms', 'snowflake.burst_window = 0' ]);
$server->sql('CREATE ROLE owner LOGIN');

sub receive {
    my ($client, $length) = @_;
    my $bytes = '';

    local $SIG{ALRM} = sub { croak 'the server did not send the rest' };
    alarm $PostgreSQL::Test::Utils::timeout_default;
    1 while length $bytes < $length && sysread $client->{socket}, $bytes, $length - length $bytes, length $bytes;
    alarm 0;
    return $bytes;
}

sub transmit {
    my ($client, $type, $body) = @_;
    return $client->{socket}->print($type, pack('N', 4 + length $body), $body);
}

# Connects, and runs the statement in a DO block.  It sends no Sync, so the server has no later occasion to flush.
sub start {
    my ($statement, %options) = @_;
    my $socket = IO::Socket::UNIX->new(Peer => $server->host . '/.s.PGSQL.' . $server->port) or croak "cannot connect: $!";
    my $client = { socket => $socket };
    my %startup = (database => $options{db} // 'postgres', user => $options{user} // scalar getpwuid $<, options => $options{options} // '');

    transmit($client, '', pack 'N(Z*)*', 3 << 16, %startup, '');
    for (my $type = ''; $type ne 'Z';) {
        ($type, my $length) = unpack 'aN', receive($client, 5);
        my $body = receive($client, $length - 4);
        $client->{pid} = unpack 'N', $body if $type eq 'K';
    }
    transmit($client, 'P', pack 'Z*Z*n', '', 'DO $$DECLARE s integer; t timestamptz; BEGIN ' . $statement =~ s/[(]/($PADDING/r . '; END$$', 0);
    transmit($client, 'B', pack 'Z*Z*nnn', '', '', 0, 0, 0);
    transmit($client, 'E', pack 'Z*N', '', 0);
    transmit($client, 'H', '');
    return $client;
}

sub await {
    my ($client, $condition) = @_;
    return $server->wait_until("$condition FROM pg_stat_activity WHERE pid = $client->{pid}");
}

# Stops reading at the start of each long message, while another connection runs $probe, which must give 5.
sub stalls_nobody {
    my ($name, $client, $expected, $probe, %database) = @_;
    my ($type, $heard, %answers) = ('', '');
    local $Test::Builder::Level = $Test::Builder::Level + 1;

    while ($type !~ /[CE]/) {
        ($type, my $length) = unpack 'aN', receive($client, 5);
        if ($length > length $PADDING) {
            await($client, q{wait_event = 'ClientWrite'});
            $answers{ join '', $server->attempt("SET statement_timeout = '5s'; $probe", %database) } = 1;
        }
        $heard .= receive($client, $length - 4) =~ s/ {2,}/ /gr =~ tr/\0/|/r;
    }
    $client->{socket}->close;
    is(join("\n", sort keys %answers), 5, "$name stops nobody");
    return like($heard, $expected, 'and its client is told once it reads again');
}

my $draw = 'SELECT get_shard(next_id(5))';
my $hears_logs = '-c client_min_messages=log';

# The registry lock, which a connection needs for its first id in any database.
my $families = q{PERFORM count(next_id(0, format('epoch=0, time=41, shard=0, sequence=%s', n)::snowflake_layout)) FROM generate_series(1, 22) n};
stalls_nobody('the error for too many counters', start($families, user => 'owner'), qr/SERROR.*C54000.*generate_series/s, $draw);
stalls_nobody('the same error made fatal', start($families, user => 'owner', options => '-c exit_on_error=on'),
    qr/SFATAL.*C54000.*generate_series/s, $draw);

# The renewal lock.
$server->sql(q{SELECT setval('snowflake_horizon', 1)});
stalls_nobody('a log line of a renewal', start('PERFORM next_id(5)', options => $hears_logs), qr/overwrote the value 1 .*DO[|]\z/s, $draw);

# The locks on the stored horizon, which would hold up DDL, and all who queue behind that.
my $other = $server->session;
$other->sql('SELECT next_id(5); BEGIN; ALTER SEQUENCE snowflake_horizon CACHE 1');
my $client = start(q{PERFORM snowflake_advance(0)}, options => $hears_logs);
await($client, q{wait_event IN ('relation', 'ClientWrite') AND now() > query_start + '0.3 s'});
$other->sql('ROLLBACK');
stalls_nobody('a logged wait for DDL', $client, qr/still waiting for RowExclusiveLock/, "ALTER SEQUENCE snowflake_horizon CACHE 1; $draw");

# The throttle's queue.  This layout has two ids a second, and its caller is nearly always first in the queue.
my $slow = q{'epoch=0, tick=1s, time=41, shard=3, sequence=1'};
my $throttled = qq{PERFORM count(*) FROM next_ids(5, 1000, $slow)};
my $draw_slowly = qq{SELECT max(get_shard(id, $slow)) FROM next_ids(5, 3, $slow) id};
for my $case ([ cancel => qr/SERROR.*C57014/s ], [ terminate => qr/SFATAL.*C57P01/s ]) {
    $client = start($throttled);
    $server->wait_until("pg_$case->[0]_backend(pid) FROM pg_locks WHERE locktype = 'spectoken' AND coalesce(classid, objid) = 2 AND pid = $client->{pid}");
    stalls_nobody("pg_$case->[0]_backend() of a throttled call", $client, $case->[1], $draw_slowly);
}

# The claims lock, which lessees need.
$server->sql(q{CALL snowflake_release('8-9'); CALL snowflake_lease('9', '1 min')});
my $lease = qq{CALL snowflake_lease('8', '1 ms') \\gset\nSELECT :shard - 3};
stalls_nobody('a refused lease', start(q{CALL snowflake_lease('9', '1 min', s, t, t)}), qr/C53400/, $lease);
stalls_nobody('a refused claim', start(q{PERFORM snowflake_claim('9')}), qr/C55000/, $lease);
$server->sql(q{SELECT snowflake_claim('20'); CALL snowflake_release('21')});
$other->sql(q{BEGIN; SELECT snowflake_claim('20')});
$client = start(q{CALL snowflake_release('21', t)}, options => $hears_logs);
await($client, q{wait_event IN ('advisory', 'ClientWrite') AND now() > query_start + '0.3 s'});
$other->sql('ROLLBACK');
stalls_nobody('a logged wait for the claims', $client, qr/still waiting for ExclusiveLock.*acquired ExclusiveLock/s, $lease);

# Once a call is over, the server waits for its client as usual, and does not pile up output.
for my $call (q{PERFORM next_id(5)}, q{PERFORM snowflake_claim('20')}, q{CALL snowflake_release('21', t)},
    q{BEGIN PERFORM snowflake_claim('9'); EXCEPTION WHEN OTHERS THEN END})
{
    $client = start("$call; RAISE NOTICE '%', repeat('x', 1000000); PERFORM pg_sleep(60)");
    await($client, q{wait_event IN ('ClientWrite', 'PgSleep')});
    is($server->sql("SELECT wait_event, pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE pid = $client->{pid}"),
        'ClientWrite|t', "nothing is held back after $call");
}

# The opening lock of the SQL edition.
my %portable = Snowflake::Portable::database($server, 'portable');
my $draw_later = "SELECT pg_sleep(0.06) \\gset\n$draw";
stalls_nobody('SQL edition: debug_print_plan', start('PERFORM next_id(5)', %portable, options => "$hears_logs -c debug_print_plan=on"),
    qr/Mplan:.*DO[|]\z/s, $draw_later, %portable);
stalls_nobody('SQL edition: exit_on_error', start('PERFORM next_id(5), 1 / (random() * 0)', %portable, options => '-c exit_on_error=on'),
    qr/SFATAL.*C22012/s, $draw_later, %portable);
stalls_nobody('SQL edition: an error under the lock',
    start(q{PERFORM set_config('transaction_read_only', 'on', true), next_id(5)}, %portable), qr/C25006.*setval/s, $draw_later, %portable);

done_testing;
