# Tools that compare, create and drop a schema, under the README's set-up, as
# a database's owner who is no superuser.  Each works on a copy of its folder in projects/.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Carp qw(croak);
use Cwd qw(abs_path);

use Snowflake::Manual;
use Snowflake::Server;

my $SET_UP = Snowflake::Manual::set_up();

my $server = Snowflake::Server->launch('schema_tools', bare => 1);
my %app = (db => 'app', user => 'app');
my $superuser = $server->sql('CREATE ROLE app LOGIN; SELECT current_user');
local @ENV{qw(PGHOST PGPORT PGDATABASE PGUSER)} = ($server->host, $server->port, 'app', 'app');

sub new_database {
    my ($set_up) = @_;

    $server->sql('DROP DATABASE IF EXISTS app WITH (FORCE); CREATE DATABASE app OWNER app', user => $superuser);

    # From PostgreSQL 15 on, it belongs to the database's owner already.
    $server->sql('ALTER SCHEMA public OWNER TO app', db => 'app', user => $superuser) if $server->pg_version < 15;
    return $server->sql($set_up, %app);
}

# The folder in which commands run.
my $project;

sub new_project {
    my ($name) = @_;

    $project = PostgreSQL::Test::Utils::tempdir . "/$name";
    system_or_bail('cp', '-R', "test/clients/projects/$name", $project);
    system_or_bail('ln', '-s', map({ abs_path("test/clients/$_") } qw(node_modules package.json)), $project);
    return;
}

sub edit_model {
    my ($old, $new) = @_;
    my ($file) = glob "$project/model.*";
    my $text = slurp_file($file);

    $text =~ s/$old/$new/ or croak "$file has no $old";
    unlink $file;
    return append_to_file($file, $text);
}

# All that a command prints, less the colours that some add where CI is set.  Dies with that if the command fails.
sub output_of {
    my @command = @_;
    my $output;

    IPC::Run::run(\@command, \undef, '>&', \$output, init => sub { chdir $project },
        IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default)) or croak "@command: $output";
    $output =~ s/\e\[[\d;]*m//g;
    note "@command: $output";
    return $output;
}

sub typeorm {
    my ($command) = @_;
    return output_of("$project/node_modules/.bin/typeorm", $command, '--dataSource=model.js');
}

sub drizzle_kit {
    my @arguments = @_;
    return output_of("$project/node_modules/.bin/drizzle-kit", @arguments);
}

# Without -B, Python could take a model edited within the second for the one that it has cached.
my @python = ($ENV{PYTHON}, '-B');

sub alembic {
    my @arguments = @_;
    return output_of(@python, '-m', 'alembic', @arguments);
}

# Writes a revision and applies it.  Returns its operations.
sub alembic_migrate {
    mkdir "$project/versions";
    my ($file) = alembic(qw(revision --autogenerate)) =~ /Generating (\S+)/;

    alembic(qw(upgrade head));
    return (slurp_file($file) =~ /def upgrade[(][)]:(.*)def downgrade/s)[0] =~ s/^\s*(?:#.*|pass)?\n//mgr;
}

# Writes a migration, if there is a change, and applies it.  Returns its SQL.
sub drizzle_migrate {
    my $output = drizzle_kit('generate');
    return '' if $output =~ /No schema changes/;

    drizzle_kit('migrate');
    return slurp_file((glob "$project/drizzle/*.sql")[-1]);
}

sub drizzle_push {
    return drizzle_kit(qw(push --force --verbose)) =~ s/.*No changes detected.*//sr;
}

# Runs a drizzle-kit command on a model without tables.
sub with_empty_model {
    my ($command) = @_;

    edit_model('export const', 'const');
    $command->();
    return edit_model('const photos', 'export const photos');
}

# "migrate" brings the database in line with the model, and returns the difference that it
# found, which is empty if there was none.  "drop" removes the tables.  "undoes_string" is the
# difference that it finds, if any, once the column has become a snowflake_id_str.
my %tools = (
    TypeORM => {
        project => 'typeorm',
        migrate => sub {
            my $difference = typeorm('schema:log');
            return '' if $difference =~ /Your schema is up to date/;
            typeorm('schema:sync');
            return $difference;
        },
        insert => [qw(node insert.js)],
        undoes_string => qr/DROP COLUMN "id"/,
        drop => sub { typeorm('schema:drop') }
    },
    Alembic => {
        project => 'alembic',
        migrate => \&alembic_migrate,
        insert => [ @python, 'insert.py' ],
        drop => sub { alembic(qw(downgrade base)); unlink glob "$project/versions/*.py" }
    },
    'drizzle-kit push' => {
        project => 'drizzle',
        migrate => \&drizzle_push,
        insert => [qw(node insert.js)],
        undoes_string => qr/SET DATA TYPE bigint/,
        drop => sub { with_empty_model(\&drizzle_push) }
    },
    'drizzle-kit generate' => {
        project => 'drizzle',
        migrate => \&drizzle_migrate,
        insert => [qw(node insert.js)],
        drop => sub { with_empty_model(\&drizzle_migrate) }
    });

# Into an empty table.  Returns the id that the ORM received.
sub check_insert {
    my ($name, $tool) = @_;
    my $start = $server->sql("SELECT date_trunc('milliseconds', now())");
    my $id = output_of(@{ $tool->{insert} }) =~ s/\n\z//r;

    is($server->sql("SELECT id, get_shard(id), get_ts(id) BETWEEN '$start' AND now() FROM photos", %app),
        "$id|0|t", "$name: the ORM receives the row's id, of shard 0 and of this moment");
    return $id;
}

for my $name (sort keys %tools) {
    my $tool = $tools{$name};
    my $migrate = $tool->{migrate};

    new_database($SET_UP);
    new_project($tool->{project});
    like($migrate->(), qr/next_id[(][)]/, "$name: creates the table");
    my $first = check_insert($name, $tool);
    is($migrate->(), '', "$name: then finds no difference");

    $server->sql('TRUNCATE photos; ALTER TABLE photos ALTER id TYPE snowflake.snowflake_id_str', %app);
    check_insert("$name, as a string", $tool) if $name =~ /TypeORM|generate/;    # clients.pl has SQLAlchemy
    like($migrate->(), $tool->{undoes_string} // qr/\A\z/, "$name: treats a snowflake_id_str as the manual says");

    $tool->{drop}->();
    is($server->sql("SELECT to_regclass('photos')", %app), '', "$name: drops the table");
    $migrate->();
    cmp_ok(check_insert("$name, created again", $tool), '>', $first, "$name: the new id is later");

    next if $name eq 'drizzle-kit generate';    # it compares with its snapshot, and not with the server

    # Only the DEFAULT changes, so the tool does compare that.
    edit_model('next_id[(][)]', "snowflake.next_id(2, 'instagram, epoch=2026-01-01')");
    like($migrate->(), qr/snowflake[.]next_id[(]2/, "$name: finds a changed DEFAULT");
    like($migrate->(), qr/snowflake[.]next_id[(]2/, "$name: a layout in the DEFAULT stays a difference");
}

# The set-up as a migration: in an empty database, in the transaction that makes the first table, and again when that has a row.
new_database('');
new_project('alembic');
mkdir "$project/versions";
for my $revision ([ 'first', 'None', 'CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_id());' ], [ 'second', '"first"', '' ]) {
    my ($name, $previous, $tables) = @$revision;

    append_to_file("$project/versions/$name.py", <<~"PYTHON");
        from alembic import op
        revision, down_revision = "$name", $previous
        def upgrade():
            op.execute('''$SET_UP''')
            op.execute("$tables INSERT INTO photos DEFAULT VALUES")
        PYTHON
    alembic(qw(upgrade head));
}
is($server->sql('SELECT count(*), max(get_shard(id)), (TABLE alembic_version) FROM photos', %app), '2|0|second', 'Alembic runs the set-up twice');
is($server->sql('TABLE snowflake.snowflake_health', %app), '', 'and all is well');

my $RESTART_SEQUENCES = <<~'SQL';
    SELECT format('ALTER SEQUENCE %s RESTART', oid::regclass)
    FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'S' \gexec
    SQL

# One object at a time, in the manner of Flyway's clean.
my $DROP_EACH_OBJECT = <<~'SQL';
    SELECT format('DROP %s IF EXISTS %s CASCADE', o.type, o.identity)
    FROM pg_class c, pg_identify_object(c.tableoid, c.oid, 0) o
    WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v', 'm', 'S') \gexec
    SELECT format('DROP ROUTINE IF EXISTS %s CASCADE', oid::regprocedure)
    FROM pg_proc WHERE pronamespace = 'public'::regnamespace \gexec
    SQL

my $CREATE_TABLES = 'CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_id()); CREATE TABLE tags (id serial);';
my $INSERT = 'INSERT INTO photos DEFAULT VALUES RETURNING id';

# The ids lead the clock by an hour and the server restarts, so only a stored horizon that
# survives the sweep can make the next id a later one.
sub check_sweep {
    my ($name, $sweep, $check_and_repair) = @_;

    new_database("$SET_UP $CREATE_TABLES INSERT INTO tags DEFAULT VALUES");
    $server->sql("SELECT snowflake_advance(min_id(now() + interval '1 hour'))", %app);
    my $before = $server->sql($INSERT, %app);

    $server->sql($sweep, %app);
    $server->restart;
    $check_and_repair->($name);
    my $after = $server->sql($INSERT, %app);
    return is($server->sql("SELECT $after > $before, get_shard($after)", %app), 't|0', "$name: the next id is later");
}

sub set_up_again {
    my ($name) = @_;

    $server->refuses($CREATE_TABLES, qr/function next_id[(][)] does not exist|no schema has been selected/,
        "$name: takes next_id() with it", %app);
    return $server->sql("$SET_UP $CREATE_TABLES", %app);
}

check_sweep('restarting every sequence', $RESTART_SEQUENCES,
    sub { is($server->sql("SELECT nextval('tags_id_seq')", %app), 1, "@_: restarts the application's") });
check_sweep('dropping every object', $DROP_EACH_OBJECT, \&set_up_again);
check_sweep('DROP SCHEMA', 'DROP SCHEMA public CASCADE', \&set_up_again);

# What the manual warns of.
new_database("$SET_UP $CREATE_TABLES");
is((split /\n/, $server->sql("INSERT INTO tags DEFAULT VALUES; $INSERT; SELECT lastval()", %app))[-1],
    1, "lastval() gives another table's id");

new_database('CREATE EXTENSION snowflake');
new_project('typeorm');
like(eval { typeorm('schema:drop') } // $@, qr/(?:must be owner of|cannot drop) view snowflake_/,
    'with the extension in public, TypeORM cannot drop the schema');
new_project('drizzle');
edit_model('next_id[(][)]', 'next_id(5)');
like(eval { drizzle_push() } // $@, qr/(?:must be owner of|cannot drop) \w+ snowflake_/, 'drizzle-kit push fails');
$server->refuses($_, qr/(?:must be owner of|cannot drop) \w+ snowflake_/, 'and a sweep fails on its relations', %app)
  for $RESTART_SEQUENCES, $DROP_EACH_OBJECT;

done_testing;
