# pg_upgrade carries all that each release stored, from OLD_PG_CONFIG or the same version.  The clock is frozen.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;
use Snowflake::Stored;

my @init = (allows_streaming => 1, extra => [ '--data-checksums', '--no-locale' ]);
my $new_installation = Snowflake::Installation->new->install('current');

sub upgrade {
    my ($release, $old, $old_installation) = @_;
    my $new = Snowflake::Server->new("new_$release");

    $old->stop;
    $new->init(@init);
    $new->append_conf('postgresql.conf', "timezone = UTC\njit = off");
    chdir $new->basedir or BAIL_OUT("cannot enter the server's folder: $!");
    command_ok(
        [ 'pg_upgrade', '-d', $old->data_dir, '-D', $new->data_dir, '-b', $old_installation->bindir, '-B', $new_installation->bindir,
            '-s', $new->host, '-p', $old->port, '-P', $new->port ],
        "$release: pg_upgrade from " . $old->pg_version . ' to ' . $new->pg_version);
    chdir $ENV{TESTDIR} or BAIL_OUT("cannot go back: $!");
    $new->set_clock('2027-01-01 00:00:00');
    $new->start;
    return $new;
}

# What is upgraded from 1.1 on: the record of the horizon, a copy's claims, and no grant to a role that is gone.
sub prepare_for_later_checks {
    my ($old, $stored) = @_;

    $stored->sql(q{SELECT setval('snowflake_horizon', 1)});
    $old->sql('CREATE DATABASE copy TEMPLATE app');
    return $old->sql(<<~'SQL');
        CREATE ROLE creator; CREATE ROLE reader; GRANT CREATE ON DATABASE postgres TO creator;
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader;
        SET ROLE creator; CREATE EXTENSION snowflake; RESET ROLE;
        REASSIGN OWNED BY creator TO CURRENT_USER; DROP OWNED BY creator, reader; DROP ROLE creator, reader;
        SELECT next_id(5);
        SQL
}

sub take_route {
    my ($release) = @_;
    my $installation = Snowflake::Installation->new($ENV{OLD_PG_CONFIG})->install($release);
    my $old = $installation->launch("old_$release", Snowflake::Stored::server_options(), init => \@init);

    $old->start_new_timeline;
    my $stored = Snowflake::Stored->new($old);
    prepare_for_later_checks($old, $stored) if $release ne '1.0';
    my $last_time = $stored->sql(q{SELECT get_ts(next_id(6))});
    my $new = upgrade($release, $old, $installation);

    $stored = $stored->copy(server => $new);
    if ($release ne 'current') {
        $stored->check_waiting("$release, upgraded");
        $stored->update($release, user => undef);    # pg_upgrade does not keep an extension's owner
    }
    is($stored->sql("SELECT get_ts(next_id(6)) < timestamptz '$last_time' + '4 s'"), 't', "$release: there is no failover margin");
    $stored->check($release);
    is($stored->sql(<<~'SQL'), "5\n\n0", "$release: adopting, binding and snowflake_health work on the new catalogs");
        CREATE TABLE later (id serial CHECK (id > 0));
        INSERT INTO later DEFAULT VALUES;
        SELECT count(*) FROM snowflake_adopt('later', 'id', 5);
        SELECT snowflake_bind_schema('Shard 7', 8);
        SELECT count(*) FROM snowflake_health WHERE problem !~ 'lead the clock'
        SQL

    if ($release ne '1.0') {
        $new->refuses('SELECT next_id(7)', qr/42501: this database is a copy/, "$release: a copy is still one", db => 'copy');
        $new->start_new_timeline;
        is($new->sql('SELECT get_ts(next_id(5))'), '2027-01-01 00:00:06.001+00', "$release: a timeline with the old server's number is new");
    }
    return $new->stop;
}

for my $release (qw(1.0 1.1 current)) {
    my $reason = Snowflake::Installation::lacks($release, $ENV{OLD_PG_CONFIG});
  SKIP: {
        skip $reason, 1 if $reason;
        take_route($release);
    }
}

done_testing;
