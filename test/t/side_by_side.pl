# Installing a library under a running server, whose connections keep the old one.  The clock is frozen.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;
use Snowflake::Witness;

my $installation = Snowflake::Installation->new;
my $server = $installation->launch('replaced', clock => '2027-01-01 00:00:00', init => [ allows_streaming => 1 ]);
my $witness = Snowflake::Witness->new;
my $release = Snowflake::Installation::release_1_0();
my $minute = 0;

sub loaded_session {
    my ($where) = @_;
    my $session = ($where // $server)->session;
    $session->sql(q{LOAD 'snowflake'});
    return $session;
}

# Only 1.0 takes a list of any length.
sub runs_1_0 {
    my ($session) = @_;
    return ($session->submit(q{SELECT set_config('snowflake.allowed_shards', rpad('5', 2000000), true) IS NULL})->outcome)[0] eq 'f';
}

# Each renews the horizon in its turn, and then all draw at once.
sub take_turns {
    my ($name, @sessions) = @_;

    for my $first (0, 1) {
        $server->set_clock(sprintf '2027-01-01 00:%02d:00', ++$minute);
        $witness->draw($sessions[ ($first + $_) % 2 ], "$name: in turn") for 0 .. 2;
    }
    $_->submit(q{INSERT INTO drawn SELECT next_id(6) FROM generate_series(1, 20000)}) for @sessions;
    return is(join('', map { $_->outcome } @sessions), '', "$name: at once, into one primary key");
}

SKIP: {
    skip Snowflake::Installation::no_old_library(), 1 if Snowflake::Installation::no_old_library();
    $server->sql('CREATE TABLE drawn (id bigint PRIMARY KEY DEFAULT next_id(6))');

    for my $maker (qw(old new)) {
        $installation->install($release);
        $server->restart;
        my $old = loaded_session();
        $witness->draw($old, 'the old library makes the shared memory') if $maker eq 'old';
        $installation->install;
        my $new = loaded_session();
        $witness->draw($new, "the new library, in memory that the $maker one made");
        ok(runs_1_0($old) && !runs_1_0($new), 'the connections do run different libraries');
        take_turns("$maker memory", $old, $new);

        if ($maker eq 'new') {
            like(($old->submit('ALTER EXTENSION snowflake UPDATE')->outcome)[1], qr/55000: .* older version .*Reconnect/s,
                'an old connection cannot run the update, and says what to do');
            $new->sql('ALTER EXTENSION snowflake UPDATE');
            take_turns('after the update', $old, $new);
            is($old->sql('TABLE snowflake_status'), $new->sql('TABLE snowflake_status'), 'both see the same counters');
            is($new->sql('SELECT shard FROM snowflake_columns'), '6', 'the new one lists a DEFAULT');
            like(($old->submit('TABLE snowflake_columns')->outcome)[1], qr/42883/, 'and the old one fails, rather than list none');
        }

        $server->set_clock(sprintf '2027-01-01 00:%02d:00', ++$minute);
        $witness->draw($maker eq 'old' ? $old : $new, "the $maker library renews last");
        $server->kill_backend;
        $witness->draw($server, 'and nothing repeats after a crash');
    }

    # The old library writes only the sequence.  The horizon is far ahead, where a stray value would be ignored.
    my $ahead = q{SELECT snowflake_advance(min_id(now() + interval '1 hour'))};
    for my $case ('has not yet drawn', 'drew before the extension was made again') {
        my %db = (db => 'late' . length $case);
        my $local = Snowflake::Witness->new;

        $installation->install($release);
        $server->restart;
        $server->sql("CREATE DATABASE $db{db}");
        my $old = $server->session(%db);
        $old->sql('CREATE EXTENSION snowflake; SELECT get_shard(1)');
        $old->sql('SELECT next_id(5)') if $case =~ /again/;
        $installation->install;
        $server->sql($case =~ /again/ ? 'DROP EXTENSION snowflake; CREATE EXTENSION snowflake' : 'ALTER EXTENSION snowflake UPDATE', %db);
        $server->sql('SELECT next_id(5)', %db);
        $local->check($old->sql("$ahead \\gset\n" . Snowflake::Witness::query()), "an old connection that $case moves the horizon");
        $server->kill_backend;
        $local->draw($server, 'and is believed after a crash', %db);

        $server->sql(q{SELECT setval('snowflake_horizon', last_value + 1000000) FROM snowflake_horizon}, %db);
        $server->crash;
        is($server->sql(q{SELECT get_ts(next_id(5)) < now() + interval '61 min'}, %db), 't', 'but from then on the sequence is not');
    }

    $installation->install($release);
    $server->restart;
    $server->set_clock(sprintf '2027-01-01 00:%02d:00', ++$minute);
    $witness->draw($server, 'the old library is installed again');
    $installation->install;
    $server->crash;
    $witness->draw($server, 'and nothing repeats on the way back');

    # Old connections to a primary and its synchronous standby.
    $installation->install($release);
    $server->restart;
    $server->sql('DROP EXTENSION snowflake CASCADE; CREATE EXTENSION snowflake; SELECT next_id(5)');
    $server->backup('base');
    my $standby = $server->launch_copy('standby', clock => '2027-01-01 00:00:00');
    my ($old, $old_on_standby) = map { loaded_session($_) } $server, $standby;
    $installation->install;
    my $new = $server->session;
    $new->sql(q{ALTER EXTENSION snowflake UPDATE; ALTER SYSTEM SET synchronous_standby_names = '*'});
    $server->reload_for($new, 'synchronous_standby_names', '*');
    $new->sql('SELECT next_id(5)');
    $standby->promote;

    $server->set_clock(sprintf '2027-01-01 00:%02d:00', ++$minute);
    $old->sql('SET synchronous_commit = local; SELECT next_id(5)');
    $new->submit('SELECT next_id(5)');
    $server->wait_until_waiting($new, 'Extension');
    $server->sql('ALTER SYSTEM RESET synchronous_standby_names; SELECT pg_reload_conf()');
    like($new->rows, qr/^\d+$/, 'a new connection waits for the standbys to have what an old one reserved');

    my $promoted = Snowflake::Witness->new;
    $standby->sql('SELECT next_id(5)');
    $promoted->check($old_on_standby->sql("$ahead \\gset\n" . Snowflake::Witness::query()), 'an old connection outlasts a promotion');
    $standby->kill_backend;
    $promoted->draw($standby, 'and is believed after a crash');
    $standby->stop;
}

# Later libraries, which have changed what is shared.
my %changes = (
    'a new version' => [ 'src/base/shared_state.c', qr/SHARED_VERSION \K(\d+)/, '99' ],
    'a new field' => [ 'src/base/shared_state.h', qr/slock_t mutex;\K/, ' int64 added;' ]);

sub build_changed {
    my ($file, $place, $text) = @_;
    my $tree = PostgreSQL::Test::Utils::tempdir_short();

    system_or_bail('cp', '-pR', qw(Makefile snowflake.control sql src tools), $tree);
    unlink "$tree/$file";
    append_to_file("$tree/$file", slurp_file($file) =~ s/$place/$text/r);
    $installation->install($tree, 'COPT=-O0');
    return $tree;
}

for my $change (sort keys %changes) {
    my $later_library = build_changed(@{ $changes{$change} });

    # 1.0 leaves its memory without a label.
    for my $earlier (undef, $release // ()) {
        my $name = "$change over " . ($earlier ? '1.0' : 'this library');

        $installation->install($earlier);
        $server->restart;
        $server->set_clock(sprintf '2027-01-01 00:%02d:00', ++$minute);
        my $old = $server->session;
        $witness->draw($old, "before $name");

        $installation->install($later_library);
        $server->refuses($_, qr/55000: restart required/, "$name: $_")
          for 'SELECT next_id(5)', 'SELECT snowflake_advance(1)', 'TABLE snowflake_status';
        is($server->sql('SELECT get_shard(5120)'), '5', "$name: decoding needs no restart");
        $witness->draw($old, "$name: an old connection goes on");
        $server->restart;
        $witness->draw($server, "$name: a restart is enough");
    }
}

done_testing;
