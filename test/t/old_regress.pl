# The pg_regress files of the real release 1.0, on each catalog that this library may meet.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;

my $release = Snowflake::Installation::release_1_0() or plan skip_all => Snowflake::Installation::no_release();
my $installation = Snowflake::Installation->new;
my $server = $installation->launch('old_regress', bare => 1);

$server->sql("CREATE DATABASE $_ TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'") for qw(waiting updated fixed);
$server->sql('CREATE EXTENSION snowflake', db => $_) for qw(waiting updated);
$installation->install;
$server->sql('ALTER EXTENSION snowflake UPDATE', db => 'updated');
$server->sql(q{CREATE EXTENSION snowflake VERSION '1.0'}, db => 'fixed');

# catalog.sql lists the functions that are not marked as internal, and must find those of 1.0 unchanged.
my $names = $server->sql('SELECT array_agg(DISTINCT proname) FROM pg_proc', db => 'waiting');
$server->sql(<<~"SQL", db => 'updated');
    SELECT format('COMMENT ON ROUTINE %s IS %L', oid::regprocedure, 'internal') FROM pg_proc WHERE proname <> ALL ('$names') \\gexec
    SQL

# The two corrected results.  First, the view no longer runs a function in a partition key.
sub without_user_code {
    my ($output) = @_;
    return $output =~ s/(?:NOTICE: +running as \w+\n)+problem\n\K.*\n/\n/r =~ s/^NOTICE: +running as \w+\n//mgr;
}

# Second, adopting gives every argument, in its exact type.
sub with_exact_calls {
    my ($output) = @_;

    for ($output) {
        s{(SET DEFAULT (.+)[.]next_id[(]\d+)(?:, ('\w+'))?[)]$}{"$1, " . ($3 // q{'instagram'}) . "::$2.snowflake_layout)"}mge;
        s{^(SELECT public[.]snowflake_advance[(])(\d+)(?:, ('\w+'))?[)]$}{"$1'$2'::bigint, " . ($3 // q{'instagram'}) . '::public.snowflake_layout, false)'}mge;
        s/[|]next_id[(]\d+\K[)]$/, 'instagram'::snowflake_layout)/mg;
    }
    return $output;
}

sub with_new_hints {
    my ($output) = @_;

    for ($output) {
        s/id -1 is negative\n +\K.*/No generator of this layout made it. Leave such rows out, with a condition such as id >= 0./g;
        s/Multiply it by 1,000[.]/If it counts seconds, write "epoch=2026-01-01T00:00:00.000Z". If your generator subtracts this very number from milliseconds, write "epoch=1970-01-21T10:53:45.600Z"./;
        s/22023 unknown alphabet "hex"\n.*/1/;
    }
    return $output;
}

local $ENV{DIFFERENTIAL_ROUNDS} = 100;    # regress.pl runs them all
for my $db (qw(waiting updated fixed)) {
    my $tree = PostgreSQL::Test::Utils::tempdir_short();
    system_or_bail('cp', '-R', (map {"$release/$_"} qw(Makefile snowflake.control sql)), $tree);
    mkdir "$tree/expected";

    for my $file (map {s{.*/}{}r} glob "$release/expected/*.out") {
        my $output = with_new_hints(without_user_code(slurp_file("$release/expected/$file")));

        # The last part of catalog.sql creates the extension anew, and so as 1.1.
        $output = with_exact_calls($output) if $db ne 'waiting' || $file eq 'catalog.out';
        append_to_file("$tree/expected/$file", $output);
    }

    # The script of 1.0 with its fixes differs from the first only in what these use.
    $server->regress($db, $tree, "REGRESS_OPTS=--use-existing --dbname=$db",
        $db eq 'fixed' ? 'REGRESS=setup bind_schema adopt columns catalog' : ());
}

done_testing;
