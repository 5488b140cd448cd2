# From PostgreSQL 19 on, a subscription can overwrite snowflake_horizon.  The clocks are frozen.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;
use Snowflake::Witness;

my $publisher = Snowflake::Server->launch('publisher', clock => '2027-01-01 00:00:00', init => [ allows_streaming => 'logical' ]);
plan skip_all => 'a sequence cannot be published before PostgreSQL 19' if $publisher->sql('SHOW server_version_num') < 190_000;

my $subscriber = Snowflake::Server->launch('subscriber', clock => '2027-01-01 01:00:00');
my $witness = Snowflake::Witness->new;
my $minute = 0;

$publisher->sql('CREATE ROLE monitor LOGIN; CREATE PUBLICATION tables FOR ALL TABLES');
is($publisher->sql('TABLE snowflake_health'), '', 'a publication of all tables is healthy');
$publisher->sql('CREATE PUBLICATION "Sequences" FOR ALL SEQUENCES');
is($publisher->sql('SELECT pubname, schemaname, sequencename FROM pg_publication_sequences WHERE schemaname = $$public$$'),
    'Sequences|public|snowflake_horizon', 'one of all sequences has the horizon');
is($publisher->sql('TABLE snowflake_health', user => 'monitor'),
    'warning|public.snowflake_horizon|the sequence is in publication "Sequences"|'
      . 'Run DROP PUBLICATION "Sequences", and create it again without ALL SEQUENCES.',
    'which snowflake_health reports to any role');

sub wait_for_the_horizon {
    my $sent = $publisher->sql('SELECT last_value FROM snowflake_horizon');
    return $subscriber->wait_until("bool_and(last_value = $sent AND srsubstate = 'r') FROM snowflake_horizon, pg_subscription_rel");
}

$publisher->sql('SELECT next_id(5)');
$witness->draw($subscriber, "the subscriber's own ids");
$subscriber->sql(qq{CREATE SUBSCRIPTION copied CONNECTION \$\$@{[ $publisher->connection ]}\$\$ PUBLICATION "Sequences"});
wait_for_the_horizon();
$subscriber->crash;
$witness->draw($subscriber, 'no repeat after the first copy and a crash');

sub pass_the_horizon {
    return $subscriber->set_clock(sprintf '2027-01-01 01:%02d:00', ++$minute);
}

# Each takes a connection from before the copy, and returns where to draw next.
my %sequels = (
    'a crash' => sub { $subscriber->crash; $subscriber },
    'a new connection' => sub { $subscriber },
    'a renewal' => sub { pass_the_horizon(); $_[0] });

for my $case ([ 'a lower horizon', '00:30' ], [ 'a higher horizon', '02:00' ]) {
    my ($horizon, $time) = @$case;

    $publisher->sql("SELECT snowflake_advance(min_id('2027-01-01 $time'), force => true)");
    for my $sequel (sort keys %sequels) {
        my $name = "$horizon and $sequel";
        my $session = $subscriber->session;

        pass_the_horizon();
        $witness->draw($session, "before $name");
        $subscriber->sql('ALTER SUBSCRIPTION copied REFRESH SEQUENCES');
        wait_for_the_horizon();
        my $source = $sequels{$sequel}->($session);
        $witness->draw($source, "$name: no repeat");
        is($source->sql(q{SELECT get_ts(next_id(6)) < now() + interval '10 s'}), 't', "$name: no lead");
        is($subscriber->sql('SELECT last_value = limit_ms FROM snowflake_horizon, snowflake_internal.horizon'),
            't', "$name: the sequence is put right");
    }
}
is($subscriber->sql('TABLE snowflake_health'), '', 'the subscriber is healthy');

my ($remedy) = $publisher->sql(q{SELECT hint FROM snowflake_health WHERE problem ~ 'publication'}) =~ /\ARun (.*), and create/;
$publisher->sql(qq{$remedy; CREATE PUBLICATION "Sequences" FOR ALL TABLES});
is($publisher->sql(q{SELECT count(*) FROM snowflake_health WHERE problem ~ 'publication'}), 0, 'the hint removes the warning');
is($subscriber->sql('ALTER SUBSCRIPTION copied REFRESH PUBLICATION; SELECT count(*) FROM pg_subscription_rel'),
    0, 'and the sequence from the subscription');

done_testing;
