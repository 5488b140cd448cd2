# Two copies of the consumer in examples/outbox.mjs, beside writers that commit out of order, and through a crash.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use IPC::Run ();

use Snowflake::Manual;
use Snowflake::Server;

my $program = 'test/clients/outbox/manual.js';
my ($outbox) = slurp_file('docs/clients.md') =~ /^(CREATE TABLE outbox .*)/m;
my ($places, $recipe) = map {s{^// {5}}{}gmr} slurp_file('examples/outbox.mjs') =~ m{((?:^// {5}.*\n)+)}mg;
ok(index(slurp_file($program), $recipe) > 0, "the program is the one in the example's head comment");

my $server = Snowflake::Server->launch('outbox', bare => 1);
$server->sql(Snowflake::Manual::set_up() . "$outbox CREATE TABLE mails (id bigint); $places");

local @ENV{qw(PGHOST PGPORT PGDATABASE PGUSER)} = ($server->host, $server->port, 'postgres', scalar getpwuid $>);
my @consumers = map { IPC::Run::start([ 'node', $program ], '>&', '/dev/null') } 1, 2;
END { $_->kill_kill(grace => 1) for @consumers }

for my $round (1, 2) {
    my $slow = $server->session;

    $server->sql('INSERT INTO outbox DEFAULT VALUES');
    $server->wait_until('(SELECT count(*) FROM mails) >= (SELECT count(*) FROM outbox)');
    $slow->sql('BEGIN; INSERT INTO outbox DEFAULT VALUES');
    $server->sql(q{INSERT INTO outbox (payload) SELECT '1' FROM generate_series(1, 2500); SELECT pg_sleep(0.3)});
    $slow->sql('COMMIT');
    $server->crash if $round == 1;
}
$server->wait_until('(SELECT last_id FROM outbox_places) = (SELECT max(id) FROM outbox)');
is($server->sql('SELECT count(*), count(DISTINCT id) FROM mails JOIN outbox USING (id)'), '5004|5004', 'each row is handled exactly once');

$_->signal('TERM') for @consumers;
ok($_->finish, 'a consumer stops when it is told to') for @consumers;

done_testing;
