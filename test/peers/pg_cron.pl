# pg_cron runs the job of docs/time.md for a table's owner, while the test moves the clock.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

use Snowflake::Server;

my ($job) = slurp_file('docs/time.md') =~ /^(SELECT cron[.]schedule.*?;)$/ms;
my %owner = (user => 'app');
my $server = Snowflake::Server->launch('cron', clock => '2027-03-26 12:00:00', conf => ['shared_preload_libraries = pg_cron']);

$server->append_conf('postgresql.conf', sprintf q{cron.host = '%s'}, $server->host);
$server->restart;
$server->sql('CREATE EXTENSION pg_cron; CREATE ROLE app LOGIN; GRANT USAGE ON SCHEMA cron TO app; GRANT CREATE ON SCHEMA public TO app');

# Up to PostgreSQL 15, libfaketime does not reach pg_cron's scheduler.  So the job runs at each start instead.
$server->sql(<<~"SQL", %owner);
    CREATE TABLE events (id bigint PRIMARY KEY DEFAULT next_id(5)) PARTITION BY RANGE (id);
    BEGIN;
    $job
    SELECT cron.schedule(jobname::text, '\@reboot', command) FROM cron.job;
    COMMIT
    SQL

sub partitions_after_run {
    my ($time) = @_;

    $server->sql('TRUNCATE cron.job_run_details');
    $server->set_clock($time);
    $server->restart;
    $server->wait_until(q{count(*) > 0 FROM cron.job_run_details WHERE status IN ('succeeded', 'failed')});
    like($server->sql('SELECT username, status, return_message FROM cron.job_run_details'), qr/^app[|]succeeded/, "the job runs at $time");
    return $server->sql(q{SELECT min(relname), max(relname), count(*) FROM pg_inherits JOIN pg_class ON oid = inhrelid WHERE inhparent = 'events'::regclass});
}

is(partitions_after_run('2027-03-26 12:07:00'), 'events_2027_03_26|events_2027_03_30|5', 'and makes the first partitions');
is($server->sql('TABLE snowflake_health'), '', 'so that all is well');

is(partitions_after_run('2027-03-28 22:07:00'), 'events_2027_03_26|events_2027_04_02|8', 'and adds to them');
is($server->sql('INSERT INTO events DEFAULT VALUES RETURNING tableoid::regclass', %owner), 'events_2027_03_29', 'by the days of summer time in Berlin');

# A restart for each day in between would be slow.
for my $day (split /\n/, $server->sql(q{SELECT date '2027-03-29' + n FROM generate_series(0, 89) n})) {
    $server->set_clock("$day 12:07:00");
    $server->sql('SELECT command FROM cron.job LIMIT 1 \gexec', %owner);
}
is(partitions_after_run('2027-06-27 12:07:00'), 'events_2027_03_29|events_2027_07_01|95', 'and drops those that are 90 days old');
is($server->sql('SELECT count(*) FROM events'), 1, 'but not the row that is younger');

done_testing;
