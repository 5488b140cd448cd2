# Without shared memory there is a clear error, for as long as the shortage lasts.  A preload reserves ours.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('short', conf => ['max_parallel_workers = 0']);
my $insert = 'INSERT INTO photos DEFAULT VALUES RETURNING get_shard(id)';
my $whose = qr/CONTEXT: +while getting shared memory for extension "snowflake"/;
my $many_layouts = <<~'SQL';
    SELECT count(next_id(0, format('epoch=0, tick=%sms, time=41, shard=0, sequence=%s', 10 ^ (n % 4), 1 + n / 4)::snowflake_layout))
    FROM generate_series(0, 39) n
    SQL
$server->sql('CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_id(5))');

# An overflow of the lock table leaves a few bytes by chance.  This library takes those too.
my $folder = PostgreSQL::Test::Utils::tempdir_short();
append_to_file("$folder/greedy.c", <<~'C');
    #include "postgres.h"
    #include "fmgr.h"
    #include "storage/shmem.h"
    PG_MODULE_MAGIC;
    extern PGDLLEXPORT void _PG_init(void);
    void _PG_init(void) { while (ShmemAllocNoError(1) != NULL) continue; }
    C
append_to_file("$folder/Makefile", "MODULES = greedy\noverride with_llvm = no\nPGXS := \$(shell \$(PG_CONFIG) --pgxs)\ninclude \$(PGXS)\n");
system_or_bail('bash', '-c', 'source "$0"; "$@"', 'tools/sandbox.sh', 'make_for', $ENV{PG_CONFIG}, '-C', $folder);

sub restart_without_slack {
    $server->restart;
    $server->refuses('SELECT count(pg_advisory_xact_lock(n)) FROM generate_series(1, 1000000) n', qr/53200/, 'the lock table overflows');
    return $server->sql("LOAD '$folder/greedy'");
}

restart_without_slack();
if ($server->pg_version >= 17) {
    is($server->sql($insert), 5, 'ids need none of the spare memory');
}
else {
    $server->refuses($insert, qr/53200: .*HINT: .*Restart it, with snowflake in shared_preload_libraries.*$whose/s, 'the error says what to do');
    like($server->sql('TABLE snowflake_health'), qr/\Aerror[|]generator[|]not enough shared memory/, 'and snowflake_health has it');
}

$server->restart;
my $session = $server->session;
$server->limit_files(100_000, $session->pid);
like(($session->submit($insert)->outcome)[1], qr/53200: .*HINT: +Try again when.*$whose/s, "no dynamic memory, attempt $_") for 1 .. 2;
like($session->sql('TABLE snowflake_health'), qr/\Aerror[|]generator[|]could not resize shared memory/, 'snowflake_health has that');
$server->limit_files('unlimited', $session->pid);
is($session->sql($insert), 5, 'the error ends with the shortage');

# The first segment is full after a few more layouts.
$server->sql(q{CREATE TABLE other (id bigint DEFAULT next_id(5, 'twitter'))});
$server->limit_files(100_000, $session->pid);
my $findings;
for my $last (0 .. 9) {
    last if $findings = $session->sql('TABLE snowflake_health');
    $server->sql($many_layouts =~ s/39/$last/r);
}
like($findings, qr/\Aerror[|]layout 'twitter'[|]could not resize shared memory.*\z/, 'it has a lack of room for more counters too');
like(($session->submit('INSERT INTO other DEFAULT VALUES')->outcome)[1], qr/53200: .*$whose/s, 'which is the same error');
$server->limit_files('unlimited', $session->pid);
is($session->sql('INSERT INTO other DEFAULT VALUES; TABLE snowflake_health'), '', 'and ends too');

$server->append_conf('postgresql.conf', "shared_preload_libraries = 'snowflake'\ndynamic_shared_memory_type = mmap");
restart_without_slack();
my @segments = glob $server->data_dir . '/pg_dynshmem/*';
is($server->sql("$insert; $many_layouts"), "5\n40", 'with a preload, ids need no spare memory');
is_deeply([ glob $server->data_dir . '/pg_dynshmem/*' ], \@segments, 'and no dynamic memory');
is($server->sql($many_layouts =~ s/39/87/r), 88, 'until what was reserved is used up');
$server->kill_backend;
is($server->sql($insert), 5, 'it is reserved again after a crash');

done_testing;
