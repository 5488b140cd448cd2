# COPY's batches under other protocols and logical replication.  sql/copy.sql has the rest.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('copying', init => [ allows_streaming => 'logical' ]);
my $rows = 2000;
my $file = $server->basedir . '/rows';
my $copy = "COPY t (n) FROM '$file'";

append_to_file($file, join '', map {"$_\n"} 1 .. $rows);
$server->sql(<<~'SQL');
    CREATE TABLE t (id bigint DEFAULT next_id(5), n integer);
    CREATE TABLE serial (id bigserial, n integer);
    CREATE ROLE loader LOGIN IN ROLE pg_read_server_files;
    GRANT INSERT ON t TO loader;
    REVOKE EXECUTE ON FUNCTION next_id(integer, snowflake_layout) FROM PUBLIC;
    SQL

sub wal_bytes {
    my ($action) = @_;
    my $before = $server->sql('TRUNCATE t, serial; SELECT pg_current_wal_insert_lsn()');

    $action->();
    return $server->sql("SELECT pg_current_wal_insert_lsn() - '$before'");
}

# A row takes about 24 bytes of WAL in a batch, and 72 in a record of its own.
sub loads {
    my ($how, $name, $action) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my $seen = wal_bytes($action) / $rows < 48 ? 'batched' : 'row by row';

    return is("$seen, " . $server->sql('SELECT count(DISTINCT id) FROM t'), "$how, $rows", "$name: $how");
}

$server->refuses($copy, qr/42501: permission denied for function next_id/, 'a REVOKE holds', user => 'loader');
$server->sql('GRANT EXECUTE ON FUNCTION next_id(integer, snowflake_layout) TO loader');
loads('batched', "a connection's first statement", sub { $server->sql($copy, user => 'loader') });
loads('batched', 'a DO block', sub { $server->sql("DO \$\$BEGIN $copy; END\$\$") });
loads('batched', 'the extended protocol', sub {
    append_to_file("$file.sql", $copy);
    system_or_bail(qw(pgbench -n -t 1 -M prepared -f), "$file.sql", $server->connection);
});

SKIP: {
    skip 'the option DEFAULT needs PostgreSQL 16', 1 if $server->sql('SHOW server_version_num') < 160_000;
    loads('batched', 'the option DEFAULT', sub { $server->sql("COPY t FROM stdin (DEFAULT 'new');\n" . "new\t1\n" x $rows . "\\.\n") });
}

cmp_ok(wal_bytes(sub { $server->sql($copy) }), '<=', wal_bytes(sub { $server->sql("COPY serial (n) FROM '$file'") }),
    'no more WAL than bigserial');

# The subscriber adds the id: by COPY to the rows that are there, and then to each that is applied.
$server->sql('CREATE DATABASE source');
$server->sql(<<~'SQL', db => 'source');
    CREATE TABLE t AS SELECT generate_series(1, 100) n;
    CREATE PUBLICATION everything FOR TABLE t;
    SELECT pg_create_logical_replication_slot('everything', 'pgoutput');
    SQL
$server->sql("TRUNCATE t; CREATE SUBSCRIPTION everything CONNECTION \$\$@{[ $server->connection(db => 'source') ]}\$\$
    PUBLICATION everything WITH (create_slot = false)");
$server->wait_until('count(*) = 100 FROM t');
$server->sql('INSERT INTO t SELECT generate_series(101, 200)', db => 'source');
$server->wait_until('count(*) = 200 FROM t');
is($server->sql('SELECT count(DISTINCT id) FROM t'), 200, 'logical replication gives each row an id of its own');

done_testing;
