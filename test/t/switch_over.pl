# snowflake_bind_schema replaces a PL/pgSQL generator while clients insert.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;

# With the clock frozen, both generators would draw from the very same tick.
my $server = Snowflake::Server->launch('switched', clock => '2027-01-01 00:00:00');
$server->sql('CREATE DOMAIN key AS bigint');

my @cases = ([ 'insta1', 1, '', 'bigint', '' ], [ 'insta2', 2, '', 'key', '' ], [ 'insta3', 3, 'shard smallint', 'bigint', '3::smallint' ]);
for my $case (@cases) {
    my ($schema, $shard, $parameter, $type, $argument) = @{$case};

    # To stay unique on a frozen clock, this one takes a tick for every 1,024 ids.
    $server->set_clock("2027-01-0$shard 00:00:00");
    $server->sql(<<~"SQL");
        CREATE SCHEMA $schema;
        CREATE SEQUENCE $schema.counter;
        CREATE FUNCTION $schema.next_id($parameter) RETURNS $type LANGUAGE plpgsql AS \$\$
        DECLARE
            n bigint := nextval('$schema.counter');
        BEGIN
            RETURN make_id(clock_timestamp() + n / 1024 * interval '1 ms', $shard, n % 1024);
        END \$\$;
        CREATE TABLE $schema.photos (id $type PRIMARY KEY DEFAULT $schema.next_id($argument));
        SQL
    my $file = $server->sql("SELECT pg_relation_filenode('$schema.photos')");

    my $insert = "INSERT INTO $schema.photos DEFAULT VALUES;\n";
    my ($slow, $admin, @clients) = map { $server->session } 1 .. 5;
    $slow->sql("BEGIN; $insert");
    $_->submit($insert x 1000) for @clients;
    $admin->submit("SELECT snowflake_bind_schema('$schema', $shard)");
    $server->wait_until(sprintf '%d = ANY (pg_blocking_pids(%d))', $slow->pid, $admin->pid);
    is($server->sql('SELECT relation::regclass FROM pg_locks WHERE NOT granted AND pid = ' . $admin->pid),
        "$schema.photos", "$schema: the switch waits for an open insert");
    $slow->sql("$insert COMMIT");
    $admin->rows;
    my $old_ids = $server->sql("SELECT last_value FROM $schema.counter");

    is(join('', map { $_->outcome } @clients), '', "$schema: no client fails");
    is(join('', map { $_->submit($insert x 1000)->outcome } @clients), '', "$schema: nor afterwards");
    is($server->sql("SELECT count(*), min(get_shard(id)), max(get_shard(id)) FROM $schema.photos"),
        "6002|$shard|$shard", "$schema: every row is there");
    is($server->sql("SELECT last_value FROM $schema.counter"), $old_ids, "$schema: the old function is out of use");
    is($server->sql("SELECT pg_relation_filenode('$schema.photos')"), $file, "$schema: the table was not rewritten");
}

done_testing;
