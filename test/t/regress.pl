# The pg_regress suite: on a stock server, with the library preloaded, and with JIT forced on.
# REGRESS_MODES picks some of those.
use strict;
use warnings;

use Test::More;

use Snowflake::Server;

my %modes = (
    stock => [],
    preloaded => ["shared_preload_libraries = 'snowflake'"],
    jit => [ 'jit = on', map {"jit_${_}above_cost = 0"} '', 'inline_', 'optimize_' ]);

for my $mode (split ' ', $ENV{REGRESS_MODES} || 'stock preloaded jit') {
    my $server = Snowflake::Server->launch($mode, bare => 1, conf => $modes{$mode});
    my @only;

    if ($mode eq 'jit') {
        if ($server->sql('SELECT pg_jit_available()') ne 't') {
          SKIP: { skip 'this server has no JIT', 1 }
            next;
        }

        # Compiling each of the catalog queries behind the other files would take minutes.
        @only = ('REGRESS=setup generate decode layouts id_text');
    }

    local %ENV = (%ENV, $mode eq 'stock' ? () : (DIFFERENTIAL_ROUNDS => 100));
    $server->regress($mode, '.', @only);
    $server->stop;
}

done_testing;
