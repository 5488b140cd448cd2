# What the real releases stored opens whole in this one, by each route but pg_upgrade, which upgrade.pl takes.
# Unless THOROUGH is set, that is only for the last release.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;
use Snowflake::Stored;

# Only a superuser can restore grants on our functions.
my %DUMPS = (
    plain => { format => 'plain', restore => [qw(psql -Xq -v ON_ERROR_STOP=1 -f)] },
    custom => { format => 'custom', restore => [qw(pg_restore --exit-on-error)] },
    "owner's custom" => { format => 'custom', restore => [qw(pg_restore --exit-on-error --no-acl)], user => 'owner' });

# The release fills the database.  "then" does what follows, and returns the last connection to generate.
# Each is updated in place.  It is dumped, and has a standby, where that differs from an earlier line.
my @HISTORIES = (
    { name => '1.1', release => '1.1', standby => 1, dumps => [ 'plain', "owner's custom" ] },
    { name => '1.0', release => '1.0', standby => 1, dumps => [ 'plain', 'custom' ] },
    { name => '1.0 served by 1.1', release => '1.0', then => \&serve_by_1_1, dumps => [] },
    { name => '1.0 updated by 1.1', release => '1.0', then => \&update_by_1_1, dumps => ['custom'] });
splice @HISTORIES, 1 if !$ENV{THOROUGH};

sub serve_by_1_1 {
    my ($installation, $server, $stored) = @_;

    $installation->install('1.1');
    $server->restart;
    return $server->session(db => 'app');
}

# 1.1 needed no restart, so a connection that kept the library of 1.0 could move the sequence past the record.
sub update_by_1_1 {
    my ($installation, $server, $stored) = @_;
    my $old = $server->session(db => 'app');

    $stored->draw('ids in a connection that keeps 1.0', $old);
    $installation->install('1.1');
    $stored->sql('ALTER EXTENSION snowflake UPDATE');
    $stored->add_features_of_1_1;
    $old->sql(q{SELECT snowflake_advance(min_id(now() + interval '90 min'))});
    return $old;
}

# Returns a function that restores it, and checks the result.
sub take_dump {
    my ($name, $server, $stored, $dump) = @_;
    my $file = $server->dump_database('app', "--format=$dump->{format}");
    my $copy = $stored->copy(db => $name =~ tr/a-z0-9/_/cr, lacks_grants => $dump->{user});

    return sub {
        my %place = $server->new_database($copy->{db}, $dump->{user});
        $copy->check_restore($name, @{ $dump->{restore} }, $file, '-d', $server->connection(%place));
    };
}

# The record serves an updated database as it does a new one.
sub check_record {
    my ($name, $server, $stored) = @_;
    my $next_minute = q{SELECT date_trunc('minute', get_ts(next_id(6)))};
    my $minute = $stored->sql($next_minute);

    $stored->sql(q{SELECT setval('snowflake_horizon', last_value + 1000000) FROM snowflake_horizon});
    is($stored->sql($next_minute), $minute, "$name: a raised sequence makes no lead");
    $stored->sql(q{SELECT setval('snowflake_horizon', last_value + 1000000) FROM snowflake_horizon});
    $server->crash;
    is($stored->sql($next_minute), $minute, "$name: nor after a crash");

    $stored->draw("$name: ids before a reset");
    $stored->sql(q{SELECT setval('snowflake_horizon', 1)});
    $server->crash;
    return $stored->draw("$name: a reset sequence and a crash make no repeat");
}

sub promote {
    my ($name, $server, $standby, $stored) = @_;
    my $promoted = $stored->copy(server => $standby);

    $server->wait_for_catchup($standby);
    $standby->promote;
    $promoted->check($name);
    $standby->start_new_timeline;
    $standby->set_clock('2027-01-01 02:00:00');
    is($promoted->sql('SELECT get_ts(next_id(6))'), '2027-01-01 02:00:05.001+00', "$name: a new timeline takes the margin");
    return $standby->stop;
}

sub go_back_before_update {
    my ($name, $installation, $server, $stored) = @_;

    for my $release ($stored->version, 'current') {
        $installation->install($release);
        $server->restart;
        $stored->check_ids("$name, back at the old release") if $release ne 'current';
    }
    return;
}

sub go_back_by_dump {
    my ($name, $installation, $server, $stored) = @_;
    my $file = $server->dump_database('app', '--exclude-table-data=snowflake_internal.*');
    my $copy = $stored->copy($server->new_database('back'));

    $installation->install('1.1');
    $server->restart;
    my $errors = $copy->messages("\\set ON_ERROR_STOP off\n\\i $file\nSELECT public.snowflake_claim('0-99', force => true)", user => undef);
    my $is_new = qr/\A.*ERROR: .*(?:snowflake_(?:hand_over|rewind|id_at|internal[.]step)|settled_id|unused_(?:from|until)|counted_until)/;
    is(join('', grep { $_ !~ $is_new } split /^(?=psql:)/m, $errors), '', "$name: restores, but for what is new");
    is($copy->version, '1.1', "$name: as the old release");
    $copy->check_rows($name);
    return $copy->check_ids($name);
}

sub take_every_route {
    my ($history) = @_;
    my $name = $history->{name};
    my $installation = Snowflake::Installation->new->install($history->{release});
    my $server = $installation->launch($name =~ tr/a-z0-9/_/cr, Snowflake::Stored::server_options(), init => [ allows_streaming => 1 ]);
    my $stored = Snowflake::Stored->new($server, 'app');
    my $standby;

    is($stored->version, $history->{release}, "$name: the old release has filled the database");
    my $old = $history->{then} ? $history->{then}->($installation, $server, $stored) : $server->session(db => 'app');
    $stored->draw("$name: ids before the dumps", $old);
    my @restores = map { take_dump("$name, $_ dump", $server, $stored, $DUMPS{$_}) } @{ $history->{dumps} };
    if ($history->{standby}) {
        $server->backup('base');
        $standby = $server->launch_copy($server->name . '_standby', clock => '2027-01-01 00:00:00');
    }

    $installation->install('current');
    $standby->restart if $standby;
    $stored->draw("$name: the old library goes on until the primary restarts", $old);
    if ($standby) {
        $server->wait_for_catchup($standby);
        $stored->copy(server => $standby)->check_rows("$name, standby");
    }

    $server->restart;
    $stored->check_waiting("$name, restarted");
    go_back_before_update($name, $installation, $server, $stored) if !$history->{then};
    $stored->update($name);
    $stored->check("$name, updated");
    check_record($name, $server, $stored);
    promote("$name, promoted", $server, $standby, $stored) if $standby;

    push @restores, take_dump("$name, dump after the update", $server, $stored, $DUMPS{plain}) if $name eq '1.1';
    $_->() for @restores;
    go_back_by_dump("$name, dump taken back", $installation, $server, $stored) if $name eq '1.1';
    return $server->stop;
}

for my $history (@HISTORIES) {
  SKIP: {
        skip $_, 1 for grep {$_} map { Snowflake::Installation::lacks($_) } $history->{release}, '1.1';
        take_every_route($history);
    }
}

done_testing;
