# Real drivers, a pooler and ORMs, under the README's set-up and as a database's owner.  The programs
# only print what they received, and this file compares that with what the server holds.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Manual;
use Snowflake::Portable;
use Snowflake::Server;

my $server = Snowflake::Server->launch('clients', bare => 1, conf => ["listen_addresses = '127.0.0.1'"]);
my %app = (db => 'app', user => 'app');
$server->sql('CREATE ROLE app LOGIN; CREATE DATABASE app OWNER app');
$server->sql(Snowflake::Manual::set_up() . <<~'SQL', %app);
    CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_id(), caption text);
    CREATE TABLE posts (id snowflake.snowflake_id_str PRIMARY KEY DEFAULT next_id());
    SQL
$server->sql('CREATE DATABASE portable OWNER app');
$server->sql(Snowflake::Portable::script() . 'CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_id(5), caption text)',
    %app, db => 'portable');
local @ENV{qw(PGHOST PGPORT PGDATABASE PGUSER PGCLIENTENCODING)} = ($server->host, $server->port, 'app', 'app', 'UTF8');

my @python = ($ENV{PYTHON});
local $ENV{CLASSPATH} = join ':', '.', $ENV{CLASSPATH} // (), map {"/usr/share/java/$_.jar"}
  qw(postgresql hibernate-core hibernate-commons-annotations geronimo-jpa_2.0_spec geronimo-jta-1.2-spec
  antlr commons-collections3 dom4j javassist slf4j-api slf4j-nop);
system_or_bail('javac', '-d', 'test/clients', glob 'test/clients/*/*.java');

sub lines_of {
    my @command = @_;
    my ($out, $err);

    IPC::Run::run(\@command, \undef, \$out, \$err, init => sub { chdir 'test/clients' }) or diag("@command: $err");
    return split /\n/, $out;
}

sub check_driver {
    my ($name, $string_class, @command) = @_;
    my ($inserted, $bound, $block, $found, $string) = lines_of(@command, $name);
    my @block = split ' ', $block;

    is($inserted, $server->sql("SELECT id FROM photos WHERE caption = '$name'", %app), "$name: RETURNING");
    is($server->sql("SELECT get_shard($bound)", %app), 7, "$name: the shard as a parameter");
    is($server->sql("SELECT count(DISTINCT id) FROM unnest('{@{[ join ',', @block ]}}'::bigint[]) id WHERE get_shard(id) = 9", %app),
        3, "$name: a block of ids");
    is($string, "$string_class " . $server->sql('SELECT max(id) FROM posts', %app), "$name: a snowflake_id_str is a $string_class");
    return is($found, $name, "$name: the id finds its row");
}

check_driver('node-postgres', 'string', 'node', 'drivers/node.js');
check_driver('psycopg', 'str', @python, 'drivers/python.py');
check_driver('JDBC', 'PGobject', 'java', 'Jdbc');

my %exact = map { split /: / } lines_of('node', 'drivers/json_numbers.js');
cmp_ok($exact{json}, '<', 10, 'JavaScript: almost every id changes as a JSON number');
is($exact{$_}, 1000, "JavaScript: every id is exact as $_") for 'column', 'json of text', 'json of js53';
for my $way (qw(json_agg Kysely)) {
    my $found = $exact{"$way of bigint"};

    cmp_ok($found, '<', 20, "$way: $found of 1,000 bigint ids find their row");
    is($exact{"$way of snowflake_id_str"}, 1000, "$way: every snowflake_id_str does");
}

# Drizzle and TypeORM are in schema_tools.pl.
my %orms = (
    django => [ @python, 'orms/with_django.py' ],
    hibernate => [ 'java', 'WithHibernate' ],
    kysely => [ 'node', 'orms/with_kysely.js' ],
    prisma => [ 'node', 'orms/with_prisma.js' ],
    rails => [ 'ruby', 'orms/with_rails.rb' ],
    sqlalchemy => [ @python, 'orms/with_sqlalchemy.py' ]);

# Each saves a second row with the same model, after the column has become a snowflake_id_str.
my %string_class = (django => 'str', hibernate => 'Long', kysely => 'string', prisma => 'bigint', rails => 'String', sqlalchemy => 'str');
for my $name (sort keys %orms) {
    my ($id, $string) = lines_of(@{ $orms{$name} });
    my ($older, $newer) = split /\n/, $server->sql("SELECT id, get_shard(id) FROM ${name}_photo ORDER BY id", %app);

    is("$id|0", $older, "$name: saves a row and finds it again");
    is("$string|0", "$string_class{$name} $newer", "$name: also by a snowflake_id_str, which is a $string_class{$name}");
}

# Two server connections serve every client, so each transaction may get either.
my $folder = PostgreSQL::Test::Utils::tempdir_short;
append_to_file("$folder/users", qq{"app" ""\n});
append_to_file("$folder/ini", <<~"INI");
    [databases]
    * = host=$ENV{PGHOST} port=$ENV{PGPORT}
    [pgbouncer]
    unix_socket_dir = $folder
    listen_port = $ENV{PGPORT}
    auth_type = trust
    auth_file = $folder/users
    pool_mode = transaction
    default_pool_size = 2
    INI
my $log = '';
my $pooler = IPC::Run::start([ '/usr/sbin/pgbouncer', "$folder/ini" ], '>&', \$log, my $timer = IPC::Run::timeout(60));
END { local $? = 0; $pooler->kill_kill if $pooler }
$pooler->pump until $log =~ /process up/;
{
    local $ENV{PGHOST} = $folder;
    check_driver('PgBouncer', 'string', 'node', 'drivers/node.js');
    append_to_file("$folder/script", "INSERT INTO photos (caption) VALUES ('pooled');");
    command_ok([ qw(pgbench -n -c 16 -t 200 -f), "$folder/script" ], 'PgBouncer: 16 clients share two connections');
    command_ok([ qw(pgbench -n -c 16 -t 200 -f), "$folder/script", 'portable' ], 'PgBouncer: also with the SQL edition');
}
for my $db (qw(app portable)) {
    is($server->sql("SELECT count(*) FROM photos WHERE caption = 'pooled'", db => $db), 3200, "PgBouncer: each insert got its own id in $db");
}

# The manual's recipes are excerpts of these programs, and of those that schema_tools.pl runs.
my $programs = join '', map { slurp_file($_) } glob 'test/clients/{drivers,orms,projects/*}/*';
my %models = slurp_file('docs/clients.md') =~ /^[|] (\w[^|]*) [|] (`.*)/mg;
cmp_ok(scalar keys %models, '>', 5, "the manual's models were found");
for my $name (sort keys %models) {
    my @untested = grep { !/\A`+\z/ && index($programs, $_) < 0 } $models{$name} =~ /(`+)(.+?)\1(?!`)/g;
    is("@untested", '', "the manual: $name");
}

done_testing;
