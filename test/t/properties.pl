# Builds and runs test/unit/properties.c, which needs no server and prints its own TAP.
use strict;
use warnings;

my @pure = glob 'src/id/*.c';

system('cc', '-O1', '-Wall', split(' ', $ENV{COPT} // ''), '-Isrc', '-o', 'properties', 'test/unit/properties.c', @pure) == 0
  or die "cannot build the property tests\n";
exec './properties' or die "cannot run the property tests: $!\n";
