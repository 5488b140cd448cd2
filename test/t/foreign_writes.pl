# Tools that take snowflake_horizon for an ordinary sequence, with the clock frozen.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;
use Snowflake::Witness;

my $server = Snowflake::Server->launch('written', clock => '2027-01-01 00:00:00');
my $witness = Snowflake::Witness->new;
my $minute = 0;
my %writes = (
    'a setval to 1' => q{SELECT setval('snowflake_horizon', 1)},
    'a setval to the maximum' => q{SELECT setval('snowflake_horizon', 10000000000000000, false)},
    'a RESTART' => 'ALTER SEQUENCE snowflake_horizon RESTART',
    'a margin on every sequence' =>
      q{SELECT setval(format('%I.%I', schemaname, sequencename), last_value + 1000000) FROM pg_sequences},
    'nextval' => q{SELECT max(nextval('snowflake_horizon')) FROM generate_series(1, 5000)});

sub pass_the_horizon {
    return $server->set_clock(sprintf '2027-01-01 00:%02d:00', ++$minute);
}

# Each takes a connection from before the write, and returns where to draw next.
my %sequels = (
    'a crash' => sub { $server->crash; $server },
    'a new connection' => sub { $server },
    'a renewal' => sub { pass_the_horizon(); $_[0] });

for my $write (sort keys %writes) {
    for my $sequel (sort keys %sequels) {
        my $name = "$write and $sequel";
        my $session = $server->session;
        my $logged = $server->log_count(qr/snowflake: overwrote the value/);

        pass_the_horizon();
        $witness->draw($session, "before $name");
        $server->sql($writes{$write});
        my $source = $sequels{$sequel}->($session);
        is($source->sql(q{SELECT get_ts(next_id(6)) <= now() + interval '5.001 s'}), 't', "$name: no lead past the margin");
        $witness->draw($source, "$name: no repeat");
        is($server->sql('SELECT last_value = limit_ms AND is_called FROM snowflake_horizon, snowflake_internal.horizon'),
            't', "$name: the sequence is put right");
        is($server->log_count(qr/snowflake: overwrote the value/), $logged + 1, "$name: logged once") if $write ne 'nextval';
    }
}

# A cut-over script copies the horizon of a server whose ids lead our clock, after a trial insert here.
for my $sequel ('a crash', 'a new connection', 'the same connection') {
    for my $case ([ 500, '00.501' ], [ 3000, '03.001' ], [ 3_600_000, '05.002' ]) {
        my ($lead_ms, $second) = @{$case};
        my $session = $server->session;

        pass_the_horizon();
        $session->sql('SELECT next_id(5)');
        $server->sql("SELECT setval('snowflake_horizon', (extract(epoch FROM now()) * 1000)::bigint + $lead_ms)");
        $server->set_clock(sprintf '2027-01-01 00:%02d:00.0015', $minute);
        my $source = $sequels{$sequel} ? $sequels{$sequel}->() : $session;

        $second = '01.001' if $sequel eq 'a crash' && $lead_ms < 1000;    # our own reservation
        is($source->sql(q{SELECT to_char(get_ts(next_id(5)), 'SS.MS')}), $second, "a horizon $lead_ms ms ahead, and $sequel");
    }
}

# A renewal is no business of the transaction that happens to make it.
pass_the_horizon();
is($server->sql('BEGIN; SELECT next_id(5) \gset' . "\nSELECT pg_current_xact_id_if_assigned() IS NULL"), 't', 'a renewal takes no transaction id');
pass_the_horizon();
$server->refuses('SELECT next_id(5); SELECT lastval()', qr/55000: lastval is not yet defined/, 'and leaves lastval alone');

done_testing;
