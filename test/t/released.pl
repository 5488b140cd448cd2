# A released script never changes: databases that ran it are what the later scripts start from.
use strict;
use warnings;

use Digest::SHA qw(sha256_hex);
use PostgreSQL::Test::Utils;
use Test::More;

my %sums = (
    '1.0--1.1' => '288ec73b97fce6f1eff1540d48f9ff33dd6baae13989eca8d13695dd83b070dd',
    '1.1' => 'a3606f25f2b531fdae01d23cf978ccda5aa1e03d644e5c8380c6291933cc60f0');

is(join(' ', sort map {m{--(.*)[.]sql}} glob 'sql/extension/updates/*.sql'), join(' ', sort keys %sums), 'each released script is listed');
is(sha256_hex(slurp_file("sql/extension/updates/snowflake--$_.sql")), $sums{$_}, "$_ is as it was released") for sort keys %sums;

done_testing;
