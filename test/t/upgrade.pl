# pg_upgrade carries a database of each release, from OLD_PG_CONFIG or the same version.  The clock is frozen.
# Unless THOROUGH is set, that is only for this release.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;
use Snowflake::Stored;

my @releases = grep { !Snowflake::Installation::lacks($_, $ENV{OLD_PG_CONFIG}) } $ENV{THOROUGH} ? qw(1.0 1.1 current) : 'current';
my @init = (allows_streaming => 1, extra => [ '--data-checksums', '--no-locale' ]);
my $installation = Snowflake::Installation->new($ENV{OLD_PG_CONFIG});
my $old = $installation->launch('old', Snowflake::Stored::server_options(), init => \@init);
my (%stored, %last_time);

$old->start_new_timeline;
for my $release (@releases) {
    $installation->install($release);
    $old->restart;
    $stored{$release} = Snowflake::Stored->new($old, "app_$release");
    $last_time{$release} = $stored{$release}->sql('SELECT get_ts(next_id(6))');
    next if $release eq '1.0';

    # From 1.1 on, the sequence does not count, a copy has no claims, and a dropped creator leaves no grant.
    $stored{$release}->sql(q{SELECT setval('snowflake_horizon', 1)});
    $old->sql(qq{CREATE DATABASE "copy_$release" TEMPLATE "app_$release"});
    $old->sql(<<~"SQL", $old->new_database("orphaned_$release"));
        CREATE ROLE creator; CREATE ROLE reader; GRANT CREATE ON DATABASE "orphaned_$release" TO creator;
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader;
        SET ROLE creator; CREATE EXTENSION snowflake; RESET ROLE;
        REASSIGN OWNED BY creator TO CURRENT_USER; DROP OWNED BY creator, reader; DROP ROLE creator, reader;
        SELECT next_id(5);
        SQL
}
$old->sql(q{CREATE TABLE strings (id snowflake_id_str PRIMARY KEY); INSERT INTO strings VALUES (1), (2)}, db => 'orphaned_current');
$old->stop;

my $new = Snowflake::Server->new('new');
$new->init(@init);
$new->append_conf('postgresql.conf', "timezone = UTC\njit = off\nshared_buffers = 32MB");
chdir $new->basedir or BAIL_OUT("cannot enter the server's folder: $!");
command_ok(
    [ 'pg_upgrade', '-d', $old->data_dir, '-D', $new->data_dir, '-b', $installation->bindir, '-s', $new->host, '-p', $old->port, '-P', $new->port ],
    'pg_upgrade from ' . $old->pg_version . ' to ' . $new->pg_version);
chdir $ENV{TESTDIR} or BAIL_OUT("cannot go back: $!");
$new->set_clock('2027-01-01 00:00:00');
$new->start;

for my $release (@releases) {
    my $stored = $stored{$release}->copy(server => $new);

    if ($release ne 'current') {
        $stored->check_waiting("$release, upgraded");
        $stored->update($release, user => undef);    # pg_upgrade does not keep an extension's owner
    }
    is($stored->sql("SELECT get_ts(next_id(6)) < timestamptz '$last_time{$release}' + '4 s'"), 't', "$release: there is no failover margin");
    $stored->check($release);
    $new->refuses('SELECT next_id(7)', qr/42501: this database is a copy/, "$release: a copy is still one", db => "copy_$release")
      if $release ne '1.0';
    is($stored->sql(<<~'SQL'), "5\n\n0", "$release: adopting, binding and snowflake_health work on the new catalogs");
        CREATE TABLE later (id serial CHECK (id > 0));
        INSERT INTO later DEFAULT VALUES;
        SELECT count(*) FROM snowflake_adopt('later', 'id', 5, 'instagram');
        SELECT snowflake_bind_schema('Shard 7', 8);
        SELECT count(*) FROM snowflake_health WHERE problem !~ 'lead the clock'
        SQL
}
is($new->sql('SELECT to_json(coalesce(id, 0)) FROM strings WHERE id = 2', db => 'orphaned_current'), '"2"',
    'snowflake_id_str keeps its values and casts');

$new->start_new_timeline;
is($new->sql('SELECT get_ts(next_id(5))', db => 'orphaned_current'), '2027-01-01 00:00:06.001+00',
    "a timeline with the old server's number is new all the same");

done_testing;
