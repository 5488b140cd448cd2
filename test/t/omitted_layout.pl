# The layouts in use, as other connections and standbys see them, and what it costs to know them.
use strict;
use warnings;

use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('primary', init => [ allows_streaming => 1 ]);
my $in_use = q{SELECT string_agg(l::text, ' ' ORDER BY l::text) FROM unnest(snowflake_internal.layouts_in_use()) l};
my $refusal = qr/42P08.*min_id[(][)] needs its layout/;

$server->backup('base');
my $standby = $server->launch_copy('standby');
my @readers = map { $_->session } $server, $standby;

sub caught_up {
    return $server->wait_for_catchup($standby, 'replay', $server->lsn('insert'));
}

# A plan that is cached elsewhere is made again.  The lock has that connection hear of changes.
$server->sql(q{CREATE TABLE plain (id bigint DEFAULT next_id(5)); SELECT snowflake_bind_schema(s, 1) FROM unnest('{a,b}'::text[]) s});
caught_up();
$_->sql(q{PREPARE bound AS SELECT min_id('2026-06-01Z'); EXECUTE bound; EXECUTE bound}) for @readers;
$server->sql(q{CREATE TABLE tweets (id bigint DEFAULT next_id(5, 'twitter'))});
caught_up();
for my $reader (@readers) {
    $reader->submit('EXECUTE bound');
    like(($reader->outcome)[1], $refusal, 'a cached plan fails once another layout is in use');
}
$server->sql('DROP TABLE tweets');
is($server->sql($in_use), 'instagram', 'and the layout goes with its last table');

# Rows are not committed in the order of their OIDs.
my $slow = $server->session;
$slow->sql(q{BEGIN; CREATE TABLE early (id bigint DEFAULT next_id(5, 'discord'))});
$server->sql(q{CREATE TABLE late (id bigint DEFAULT next_id(5, 'tsid'))});
caught_up();
is($_->sql($in_use), 'instagram tsid', 'a table counts only once it is committed') for $server, $standby;
$slow->sql('COMMIT');
caught_up();
is($_->sql($in_use), 'discord instagram tsid', 'but then it does, though a later one was read first') for $server, $standby;

$slow->sql("BEGIN; DROP TABLE early; $in_use; ROLLBACK");
is($server->sql($in_use), 'discord instagram tsid', 'a drop that is rolled back hides nothing');

$slow->sql(q{BEGIN; CREATE OR REPLACE FUNCTION b.next_id() RETURNS bigint RETURN next_id(1, 'js53')});
$server->sql($in_use);
$slow->sql('COMMIT');
is($server->sql($in_use), 'discord instagram js53 tsid', 'a function that is replaced is read again');

$server->sql('DROP TABLE early, late; DROP SCHEMA b CASCADE');
$slow->sql(q{CREATE TEMP TABLE mine (id bigint DEFAULT next_id(5, 'twitter'))});
is($server->sql($in_use), 'instagram', "another session's temporary table does not count");

# The work is counted in blocks.  The call is made by a view, since the parser reads every function of a name.
sub blocks_for_first_call {
    my $plan = $server->sql(q{EXPLAIN (BUFFERS, SUMMARY, FORMAT YAML) TABLE cutoff});
    my ($hit, $read) = $plan =~ /Planning:.*?Shared Hit Blocks: (\d+).*?Shared Read Blocks: (\d+)/s;

    return $hit + $read;
}

$server->sql('CREATE VIEW cutoff AS SELECT min_id(now()); TABLE cutoff');
my $with_one = blocks_for_first_call();
$server->sql(q{SELECT snowflake_bind_schema('s' || n, n, 'instagram') FROM generate_series(1, 100) n});
$server->sql('TABLE cutoff');
cmp_ok(blocks_for_first_call(), '<', $with_one + 50, "a connection's first call reads no more with 100 bound schemas");

done_testing;
