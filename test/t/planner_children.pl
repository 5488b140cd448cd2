# A plan that takes a generated column for the time of the id relies on every partition and child.
use strict;
use warnings;

use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('children',
    conf => [ "shared_preload_libraries = 'snowflake'", 'plan_cache_mode = force_generic_plan' ]);
my $version = $server->sql('SHOW server_version_num');
my $columns = 'id bigint, created timestamptz GENERATED ALWAYS AS (get_ts(id)) STORED';
my $later = q{get_ts(id, 'instagram, epoch=2012-08-24')};    # by a year
my $count = q{SELECT count(*) FROM posts WHERE created >= '2026-07-01'};

# The query prunes the first half of the year, with all that is below it.  Returns a connection that has its plan.
sub start_over {
    my $reader = $server->session;

    $server->sql(<<~"SQL");
        DROP TABLE IF EXISTS posts;
        CREATE TABLE posts ($columns) PARTITION BY RANGE (id);
        CREATE TABLE early PARTITION OF posts FOR VALUES FROM (MINVALUE) TO (min_id('2026-07-01')) PARTITION BY RANGE (id);
        CREATE TABLE january PARTITION OF early FOR VALUES FROM (MINVALUE) TO (min_id('2026-02-01'));
        CREATE TABLE late PARTITION OF posts FOR VALUES FROM (min_id('2026-07-01')) TO (MAXVALUE);
        INSERT INTO posts VALUES (min_id('2026-01-15')), (min_id('2026-08-01'))
        SQL
    is($reader->sql("PREPARE recent AS $count; PREPARE newest AS SELECT max(created) FROM posts WHERE created >= '2026-07-01';"
              . ' EXECUTE recent; EXECUTE newest'),
        "1\n2026-08-01 00:00:00+00", 'one row is recent');
    unlike($reader->sql('EXPLAIN EXECUTE recent'), qr/january/, 'and the plan leaves January out');
    return $reader;
}

SKIP: {
    skip 'this server has no file_fdw', 3 if !$server->sql(q{SELECT name FROM pg_available_extensions WHERE name = 'file_fdw'});

    # A new server discards every plan, so it comes first.
    $server->sql('CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw');
    my $reader = start_over();
    my $file = $server->basedir . '/february';

    $server->sql(<<~"SQL");
        COPY (SELECT min_id('2026-02-15')) TO '$file';
        CREATE FOREIGN TABLE february PARTITION OF early FOR VALUES FROM (min_id('2026-02-01')) TO (min_id('2026-03-01'))
            SERVER files OPTIONS (filename '$file')
        SQL
    like($reader->sql('EXPLAIN EXECUTE recent'), qr/Foreign Scan on february/,
        'a foreign table, which may store any time, is read once it is below a pruned partition');
}

SKIP: {
    skip 'partitions generate as their parent does before PostgreSQL 16', 3 if $version < 160_000;
    my $reader = start_over();

    $server->sql(<<~"SQL");
        CREATE TABLE march (id bigint, created timestamptz GENERATED ALWAYS AS ($later) STORED);
        INSERT INTO march VALUES (min_id('2026-03-15'));
        ALTER TABLE early ATTACH PARTITION march FOR VALUES FROM (min_id('2026-03-01')) TO (min_id('2026-04-01'))
        SQL
    is($reader->sql('EXECUTE recent'), 2, 'a table that generates in another way is read once it is below a pruned partition');
}

SKIP: {
    skip 'SET EXPRESSION came with PostgreSQL 17', 8 if $version < 170_000;
    my $reader = start_over();
    my $owner = $server->session;

    $owner->sql("ALTER TABLE january ALTER created SET EXPRESSION AS ($later)");
    is($reader->sql('EXECUTE recent'), 2, 'a pruned partition that gets another expression is read');
    like($reader->sql('EXECUTE newest'), qr/^2027-01-1/, 'also for max()');

    $reader = start_over();
    $owner->sql("BEGIN; ALTER TABLE late ALTER created SET EXPRESSION AS (get_ts(id, 'instagram, epoch=2010-08-24'))");
    $server->wait_until_waiting($reader->submit("PREPARE waited AS $count; EXECUTE waited"), 'Lock');
    $owner->sql('COMMIT');
    like(($reader->outcome)[1], qr/40001: a generated column changed in a partition or child of "posts"/,
        'a change that the planner waited for is an error');
    is($reader->sql('EXECUTE waited'), 0, 'and no plan is kept');
}

{
    my ($reader, $owner) = map { $server->session } 1, 2;

    $owner->sql(<<~"SQL");
        CREATE TABLE notes ($columns);
        CREATE TABLE old_notes () INHERITS (notes);
        INSERT INTO notes VALUES (min_id('2026-08-01'));
        SQL
    $owner->sql('BEGIN; DROP TABLE old_notes');
    $server->wait_until_waiting($reader->submit($count =~ s/posts/notes/r), 'Lock');
    $owner->sql('COMMIT');
    is($reader->rows, 1, 'a child that is dropped meanwhile changes nothing');
}

done_testing;
