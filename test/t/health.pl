# The rows of snowflake_health that need a clock, a restart, a standby or another library.
# sql/health.sql has those for columns, citus_rules.pl the one for Citus, and all_sequences.pl that for a real publication.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;

my $installation = Snowflake::Installation->new->install('current');
my $server = $installation->launch('watched',
    bare => 1,
    clock => '2027-01-01 00:00:00',
    init => [ allows_streaming => 'logical' ],
    conf => [ 'wal_sender_timeout = 0', 'wal_receiver_timeout = 0' ]);

sub findings {
    my ($where, %options) = @_;
    return $where->sql('SET default_transaction_read_only = on; TABLE snowflake_health', user => 'monitor', %options);
}

# Checks the one finding, runs the statement in its hint, and checks that all is then well.
sub mended {
    my ($name, $finding, %options) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my $row = findings($server, %options);

    like($row, qr/\A$finding.*\z/, "$name is reported");
    $server->sql(($row =~ /[|][^|]*[Rr]un (.*?)(?: on the primary|, or [^|]*)?[.]\z/)[0] // 'SELECT no_hint()', %options);
    return is(findings($server, %options), '', "$name: the hint mends it");
}

$server->sql('CREATE ROLE monitor LOGIN; CREATE ROLE app; CREATE DATABASE template_health');
$server->sql(slurp_file('test/every_feature.sql'));
$server->sql(<<~'SQL');
    ALTER DATABASE postgres SET snowflake.shard = 9;
    CREATE TABLE own (id bigint DEFAULT next_id(current_shard()));
    CREATE PUBLICATION everything FOR ALL TABLES;
    SELECT snowflake_claim('0-511');
    CALL snowflake_release('500-511');
    CALL snowflake_lease('500-511', '1 min');
    SELECT count(next_id(5, 'baidu, epoch=2026-01-01')) FROM generate_series(1, 12000);
    SQL
$server->backup('base');
my $standby = $server->launch_copy('standby', clock => '2027-01-01 00:00:00');

# On a frozen clock, a standby that has lost its primary may never try again.
sub catch_up {
    $standby->restart;
    return $server->wait_for_catchup($standby, 'replay', $server->lsn('flush'));
}

is(findings($server), '', 'a database with every feature is healthy');
is(findings($standby), '', 'on its standby too');
for my $round (1 .. 3) {
    $server->crash;
    is(findings($server), '', "and straight after crash $round");
    $server->sql('SELECT next_id(5)');
}

my $session = $server->session;
$session->sql('CREATE TEMP TABLE scratch (id integer DEFAULT next_id(5))');
is(findings($server), '', "another connection's temporary table is no finding");
$session->sql('DROP TABLE scratch');

my ($query) = slurp_file('docs/operating.md') =~ /query: [|]\n((?: {4}.*\n)+)/;
my $scrape = sub { join ' ', sort split /\n/, $server->sql($query =~ s/snowflake[.]//r, user => 'monitor') };
is($scrape->(), 'postgres|error|0 postgres|warning|0', "the exporter's query gives zeros");

# A lead.
my $lead = qr/warning[|]generator[|]new ids lead the clock by 01:00:0\d[|]/;
$server->set_clock('2027-01-01 01:00:00');
$server->sql('SELECT next_id(5)');
$server->set_clock('2027-01-01 00:00:00');
is($scrape->(), 'postgres|error|0 postgres|warning|1', 'and counts a warning');
catch_up();
like(findings($standby), $lead, 'a standby reports a lead');
$server->crash;
mended('a lead straight after a restart', $lead);
$server->set_clock('2026-12-31 23:00:00');
like(findings($server), $lead, 'so is a clock that stepped back');
$server->set_clock('2027-01-01 00:00:00');

catch_up();
$standby->promote;
$standby->set_clock('2027-01-01 00:00:02');
is(findings($standby), '', 'a failover is no finding');
$standby->sql('SELECT next_id(5)');
is(findings($standby), '', 'nor is its margin');
$standby->stop;

# A copy.
$server->sql('CREATE EXTENSION snowflake; SELECT snowflake_claim($$1$$)', db => 'template_health');
$server->sql('CREATE DATABASE copy TEMPLATE template_health');
my %copy = (db => 'copy');
like(findings($server, %copy), qr/\Aerror[|]generator[|]this database is a copy.*snowflake_claim.*\z/, 'a copy that holds nothing is reported');
$server->sql(q{SELECT snowflake_claim('2', force => true)}, %copy);
is(findings($server, %copy), '', 'until it claims');

# Settings, which are not checked until the library is loaded.
for my $owner ('DATABASE copy', 'ROLE app', 'ROLE app IN DATABASE copy', 'ROLE ALL') {
    $server->sql("ALTER $owner SET snowflake.allowed_shards = '9-1'", %copy);
    mended("a bad setting for $owner", qr/error[|]snowflake.allowed_shards[|]the value for \Q$owner\E is rejected/, %copy);
}
like(findings($server, %copy, options => '-c snowflake.shard=1'), qr/\Aerror[|]snowflake.shard[|]the value was rejected.*\z/, 'one that its role may not set');
$server->append_conf('postgresql.conf', 'snowflake.burst_window = soon');
$server->restart;
like(findings($server, %copy), qr/\Aerror[|]snowflake.burst_window[|]the value was rejected.*pg_reload_conf.*\z/, "and one of the server's");
$server->adjust_conf('postgresql.conf', 'snowflake.burst_window', undef);
$server->restart;

# The horizon.
like($server->sql('BEGIN; ALTER SEQUENCE snowflake_horizon RENAME TO other; TABLE snowflake_health; ROLLBACK', %copy),
    qr/\Aerror[|]generator[|]sequence "snowflake_horizon" does not exist/, 'a horizon that was renamed is a row, and no error');
my $replication_set = <<~'SQL';
    BEGIN; CREATE SCHEMA pglogical; CREATE TABLE pglogical.replication_set_seq AS SELECT 0::oid AS set_id, '%s'::regclass AS set_seqoid;
    %s; SET ROLE monitor; TABLE snowflake_health; ROLLBACK
    SQL
my $member = 'ALTER EXTENSION plpgsql ADD TABLE pglogical.replication_set_seq';
like($server->sql(sprintf($replication_set, 'snowflake_horizon', $member), %copy), qr/\Awarning[|]public.snowflake_horizon[|].* replication set/, 'a replication set');
is($server->sql(sprintf($replication_set, 'pg_class', $member), %copy), '', 'but not one without the horizon');
is($server->sql(sprintf($replication_set, 'snowflake_horizon', ''), %copy), '', "nor a table of that name that is no extension's");

SKIP: {
    skip 'this imitates the catalog of PostgreSQL 19', 1 if $server->sql('SHOW server_version_num') >= 190_000;
    like($server->sql(<<~'SQL', %copy), qr/\Awarning[|]public.snowflake_horizon[|]the sequence is in publication p[|]/, 'a publication');
        BEGIN; SET LOCAL allow_system_table_mods = on; CREATE PUBLICATION p FOR ALL TABLES;
        ALTER TABLE pg_publication RENAME puballtables TO puballsequences; TABLE snowflake_health; ROLLBACK
        SQL
}

# A library that takes the planner's hook, and calls no other.
my $pgxs = "PGXS := \$(shell \$(PG_CONFIG) --pgxs)\ninclude \$(PGXS)\n";
my $folder = PostgreSQL::Test::Utils::tempdir_short();
append_to_file("$folder/rude.c", <<~'C');
    #include "postgres.h"
    #include "fmgr.h"
    #include "base/compat.h"
    PG_MODULE_MAGIC;
    extern PGDLLEXPORT void _PG_init(void);
    void _PG_init(void) { compat_relation_hook = NULL; }
    C
append_to_file("$folder/Makefile", "MODULES = rude\nPG_CPPFLAGS = -I$ENV{TESTDIR}/src\noverride with_llvm = no\n$pgxs");
$installation->install_folder($folder);
like($server->sql(q{SELECT get_ts(oid::bigint) FROM pg_am \g /dev/null} . "\nLOAD 'rude'; TABLE snowflake_health", %copy),
    qr/\Awarning[|]planner[|]another library has unhooked.*\z/, 'a library that unhooks the rewrite');
is($server->sql(q{LOAD 'rude'; TABLE snowflake_health}, %copy), '', 'does no harm if it is loaded first');

# Installing beside someone else's next_id.
$server->sql('CREATE DATABASE beside');
$server->sql('CREATE FUNCTION next_id(shard integer DEFAULT 1) RETURNS bigint RETURN 1', db => 'beside');
$server->refuses('BEGIN; CREATE EXTENSION snowflake', qr/WARNING: .* public.next_id[(]integer[)]: .*ambiguous.*\nHINT: .*schema of its own/,
    'installing warns of a next_id that makes calls ambiguous', db => 'beside');
is(join('', $server->attempt('CREATE SCHEMA own; CREATE EXTENSION snowflake SCHEMA own; TABLE own.snowflake_health', db => 'beside')), '',
    'but not in a schema of its own');

# A later release.
my $next = PostgreSQL::Test::Utils::tempdir_short();
append_to_file("$next/snowflake.control", slurp_file('snowflake.control') =~ s/default_version = '(.*)'/default_version = 'next'/r);
append_to_file("$next/snowflake--1.2--next.sql", '');
append_to_file("$next/Makefile", "EXTENSION = snowflake\nDATA = snowflake--1.2--next.sql\n$pgxs");
$installation->install_folder($next);
mended('a pending update', qr/warning[|]extension[|]version next is installed on the server, and this database has 1.2[|]/, %copy);

done_testing;
