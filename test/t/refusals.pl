# snowflake_health has an error exactly when a plain insert fails: under each refusal that the
# reference lists, and under seeded mixes of them.  partitions.pl and citus_health.pl do so for theirs.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use List::Util qw(shuffle);

use Snowflake::Server;

my $seed = $ENV{RANDOM_SEED} // 1;
srand $seed;
my $now = '2027-01-01 00:00:00';
my $server = Snowflake::Server->launch('refusing', clock => $now, bare => 1);
$server->sql('CREATE ROLE app LOGIN; CREATE ROLE monitor LOGIN');

sub damage_horizon {
    my @options = @_;
    my $file = $server->data_dir . '/' . $server->sql(q{SELECT pg_relation_filepath('snowflake_internal.horizon')}, @options);

    $server->stop;
    truncate $file, $_ or BAIL_OUT("cannot truncate $file: $!") for 0, 8192;
    return $server->start;
}

my $columns = 0;
my $with = sub { $columns++; "ALTER TABLE t ADD c$columns " . ($_[1] // 'bigint') . ", ALTER c$columns SET DEFAULT $_[0]" };
my $at = sub { my ($time, $sql) = @_; sub { $server->set_clock($time); $server->sql($sql, @_) if $sql; $server->set_clock($now) if $sql } };
my $families = q{SELECT next_id(0, format('epoch=0, time=41, shard=0, sequence=%s', n)::snowflake_layout) FROM generate_series(11, 22) n};

# The SQLSTATE that an insert then gets, or none, and what leads to it: SQL for a superuser, or code.
my @causes = (
    [ '22003', $with->('next_id(8192)') ],
    [ '22003', $with->('next_id(-1)') ],
    [ '22003', $with->('next_id(3000000000)') ],
    [ '22003', $with->('next_id(5)', 'integer') ],
    [ '22003', $with->(q{next_id(current_shard(), 'js53')}) . '; ALTER DATABASE :DBNAME SET snowflake.shard = 16' ],
    [ '22003', $with->(q{next_id(make_shard(40, 1), 'twitter')}) ],
    [ '22004', $with->('next_id(NULL::integer)') ],
    [ '22004', $with->('next_id(5, NULL)') ],
    [ '22023', $with->('next_id(1.5)') ],
    [ '22P02', $with->(q{next_id(5, 'nonsense'::text::snowflake_layout)}) ],
    [ '22008', $with->(q{next_id(5, 'instagram, epoch=2027-01-02')}) ],
    [ '22008', $with->(q{next_id(5, 'baidu')}) ],
    [ '22008', q{SELECT snowflake_advance(max_id('2047-01-01', 'mastodon'), 'mastodon', force => true)} ],
    [ '22008', $with->(q{CASE WHEN random() < 2 THEN next_id(1, 'baidu') ELSE next_id(2, 'baidu') END}) ],
    [ '22008', $at->('2047-01-01 00:00:00') ],
    [ '22008', $at->('2010-01-01 00:00:00') ],
    [ '23514', 'DROP TABLE t; CREATE TABLE t (id bigint DEFAULT next_id(5)) PARTITION BY RANGE (id); GRANT INSERT ON t TO app' ],
    [ '42501', q{SELECT snowflake_claim('6')} ],
    [ '42501', $with->(q{next_id(6) || '-' || gen_random_uuid()}, 'text') . q{; SELECT snowflake_claim('5')} ],
    [ '42501', q{CALL snowflake_release('5')} ],
    [ '42501', q{ALTER DATABASE :DBNAME SET snowflake.allowed_shards = '6'} ],
    [ '42501', q{ALTER TABLE t ALTER id SET DEFAULT next_id((random() * 9)::integer); SELECT snowflake_claim('none')} ],
    [ '42501', 'DROP EXTENSION snowflake CASCADE; CREATE SCHEMA IF NOT EXISTS snowflake_claims; CREATE EXTENSION snowflake; ' . $with->('next_id(5)') ],
    [ '42P01', 'ALTER SEQUENCE IF EXISTS snowflake_horizon RENAME TO other' ],
    (map { [ '42P01', "ALTER MATERIALIZED VIEW IF EXISTS snowflake_internal.$_ RENAME TO ${_}_moved" ] } qw(horizon claims)),
    [ '54000', "SET ROLE app; $families; RESET ROLE" ],
    [ '55000', $with->('next_id(current_shard())') . '; ALTER ROLE app IN DATABASE model SET snowflake.shard = 1' ],
    [ '55000', q{ALTER ROLE app IN DATABASE :DBNAME SET snowflake.burst_window = 'soon'} ],
    [ '55000', $at->('2028-01-01 00:00:00', 'SELECT next_id(5)') ],
    [ '55000', $at->('2027-01-01 00:00:02', q{SELECT next_id(5); ALTER DATABASE :DBNAME SET snowflake.max_drift = '1500ms'}) ],
    [ '55000', q{SELECT snowflake_advance(min_id(now() + '3 s')); ALTER DATABASE :DBNAME SET snowflake.max_drift = '2s'} ],
    ($server->pg_version >= 15 ? map { [ '55000', "ALTER SEQUENCE IF EXISTS $_ SET UNLOGGED" ] } qw(snowflake_horizon snowflake_internal.unused_from) : ()),
    [ 'XX001', \&damage_horizon ],
    [ '', 'REVOKE EXECUTE ON FUNCTION snowflake_layout_eq, snowflake_layout_hash, snowflake_layout_cmp FROM PUBLIC' ],
    [ '', $with->('next_id(1.5::integer + 3)') ],
    [ '', $with->('next_id(5 + (random() / 9)::integer)') ],
    [ '', $with->('CASE WHEN random() < 2 THEN next_id(5) ELSE next_id(10) END') . q{; SELECT snowflake_claim('0-9')} ],
    [ '', q{SELECT snowflake_advance(min_id(now() + '2 years'), force => true)} ],
    [ '', $at->('2027-01-01 05:00:00', 'SELECT next_id(5)') ],
    [ '', q{SELECT count(*) FROM next_ids(5, 512); ALTER DATABASE :DBNAME SET snowflake.max_drift = 0} ]);

# No insert under a DEFAULT meets these, or the view cannot be read then, or another file has the test.
my %elsewhere = (
    (map { $_ => 'other functions' } qw(25000 25001 42723 42P08 53400 55006 2BP01 42602 42703 42804 42809 428C9)),
    '25006' => 'the server refuses the insert first', '55P03' => 'a drop locks the view', '0A000' => 'ALTER TABLE on Citus',
    map { $_ => 'shortage.pl' } qw(53100 53200));
my %tried = (%elsewhere, map { $_->[0] => 1 } @causes);
my ($errors) = slurp_file('docs/reference.md') =~ /^## Errors\n(.*?)^## /ms;
is(join(' ', grep { !$tried{$_} } $errors =~ /`([0-9A-Z]{5})`/g), '', 'every SQLSTATE of the reference is accounted for');

$server->sql('CREATE DATABASE model');
$server->sql('CREATE EXTENSION snowflake; CREATE TABLE t (id bigint DEFAULT next_id(5)); GRANT INSERT ON t TO app', db => 'model');

# The SQLSTATE of an insert, and the errors in the view just before.  One cause may refuse another.
sub outcome_of {
    my @chosen = @_;

    $server->set_clock($now);
    $server->sql('DROP DATABASE IF EXISTS trial WITH (FORCE); CREATE DATABASE trial TEMPLATE model');
    for my $cause (map { $_->[1] } @chosen) {
        ref $cause ? eval { $cause->(db => 'trial'); 1 } : $server->attempt($cause, db => 'trial');
    }
    my $findings = $server->sql(q{SELECT problem FROM snowflake_health WHERE severity = 'error'}, db => 'trial', user => 'monitor');
    my (undef, $messages) = $server->attempt('INSERT INTO t DEFAULT VALUES', db => 'trial', user => 'app');
    return (($messages =~ /ERROR: +(\w+)/)[0] // '', $findings);
}

for my $number (0 .. $#causes) {
    my ($expected, $cause) = @{ $causes[$number] };
    my ($state, $findings) = outcome_of($causes[$number]);

    is("$state|" . ($findings ne ''), "$expected|" . ($expected ne ''), "cause $number: " . (ref $cause ? 'by the clock or the disk' : $cause)) or diag($findings);
}
for (1 .. $ENV{REFUSALS_MIXES} // 12) {
    my @numbers = (shuffle 0 .. $#causes)[ 0 .. 1 + rand 2 ];
    my ($state, $findings) = outcome_of(@causes[@numbers]);

    ok($state eq '' || $findings ne '', "causes @numbers, RANDOM_SEED=$seed");
}

done_testing;
