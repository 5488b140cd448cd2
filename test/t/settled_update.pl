# settled_id() beside transactions that were prepared under a release which took no holds.
use strict;
use warnings;

use Test::More;

use Snowflake::Installation;

plan skip_all => $_ for grep {$_} Snowflake::Installation::lacks('1.1');

my $installation = Snowflake::Installation->new->install('1.1');
my $server = $installation->launch('settled_update', bare => 1, clock => '2027-01-01 00:00:00', conf => ['max_prepared_transactions = 3']);
my $poll = q{SELECT string_agg(name, ' ' ORDER BY id) FROM events WHERE id < settled_id()};

$server->sql(<<~'SQL');
    CREATE EXTENSION snowflake;
    CREATE TABLE events (id bigint PRIMARY KEY DEFAULT next_id(1), name text);
    BEGIN; INSERT INTO events (name) VALUES ('old'); PREPARE TRANSACTION 'old'
    SQL
$server->sql(q{BEGIN; PREPARE TRANSACTION 'elsewhere'}, db => 'template1');
$installation->install('current');
$server->restart;

$server->sql(q{INSERT INTO events (name) VALUES ('new'); ALTER EXTENSION snowflake UPDATE});
is($server->sql($poll), '', 'it holds all back, if the first id comes before the update');

$server->sql(q{BEGIN; PREPARE TRANSACTION 'idle'; VACUUM FREEZE pg_class});
$server->restart;
is($server->sql($poll), '', 'and if it comes after');
$server->set_clock('2027-01-01 00:05:00');
is($server->sql(q{SELECT subject FROM snowflake_health WHERE problem ~ 'settled_id'}), q{prepared transaction 'old'}, 'it is named');
is($server->sql("COMMIT PREPARED 'old'; $poll"), 'old new', "one from after the update holds nothing, nor does another database's");

done_testing;
