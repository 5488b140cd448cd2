# The pg_regress suite: on a stock server, with the library preloaded, and with JIT forced on.
# REGRESS_MODES picks some of those.  Unless THOROUGH is set, the default is the first, with fewer random rounds.
use strict;
use warnings;

use Test::More;

use Snowflake::Server;

my %modes = (
    stock => ['jit = on'],
    preloaded => [ 'jit = on', "shared_preload_libraries = 'snowflake'" ],
    jit => [ 'jit = on', map {"jit_${_}above_cost = 0"} '', 'inline_', 'optimize_' ]);

for my $mode (split ' ', $ENV{REGRESS_MODES} || ($ENV{THOROUGH} ? 'stock preloaded jit' : 'stock')) {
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

    local %ENV = ($mode eq 'stock' && $ENV{THOROUGH} ? () : (DIFFERENTIAL_ROUNDS => 100), %ENV);
    $server->regress($mode, '.', @only);
    $server->stop;
}

done_testing;
