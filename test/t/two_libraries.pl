# A library is installed under a running server, whose connections keep the one that they loaded.  Whichever
# first uses shared memory serves until the server stops, and the other generates nothing.  The clock is frozen.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;
use Snowflake::Witness;

my $update = 'ALTER EXTENSION snowflake UPDATE';
my $restart_required = qr/55000: restart required: another version of the snowflake library is in use/;
my $shut_out = qr/55000: could not attach to dynamic shared area/;
my @uses = ('SELECT next_id(5)', 'SELECT snowflake_advance(1)', 'TABLE snowflake_status');

# The old release, which library is first and by what use, and how the server's run ends.
# The new library is this one, or a later one where this one is the old.
my @CASES = (
    [ '1.0', old => 'SELECT next_id(5)', 'restart' ],
    [ '1.0', new => 'TABLE snowflake_status', 'kill_backend' ],
    [ '1.1', old => 'TABLE snowflake_status', 'kill_backend' ],
    [ '1.1', new => 'SELECT next_id(5)', 'restart' ],
    [ 'current', old => 'SELECT next_id(5)', 'restart' ],
    [ 'current', new => 'SELECT next_id(5)', 'kill_backend' ]);

# Unless THOROUGH is set, only the last release meets this one.
@CASES = grep { $_->[0] eq '1.1' } @CASES if !$ENV{THOROUGH};

# This tree, with a new format of what is shared.  Only one file needs compiling.
sub later_library {
    my $tree = PostgreSQL::Test::Utils::tempdir_short();
    my $file = 'src/base/shared_state.c';

    system_or_bail('cp', '-pR', qw(Makefile snowflake.control sql src tools), $tree);
    unlink "$tree/$file";
    append_to_file("$tree/$file", slurp_file($file) =~ s/define SHARED_VERSION \K(\d+)/$1 + 1/er);
    return $tree;
}

my $later_library;

sub meet {
    my ($release, $first, $first_use, $end) = @_;
    my $name = "$release, $first library first";
    my $installation = Snowflake::Installation->new->install($release);
    my $server = $installation->launch("${first}_$release", clock => '2027-01-01 00:00:00');
    my $witness = Snowflake::Witness->new;

    $witness->draw($server, "$name: ids beforehand");
    $server->sql('CREATE DATABASE other TEMPLATE postgres');
    $server->restart;
    my $old = $server->session;
    $old->sql(q{LOAD 'snowflake'});
    $server->sql($first_use, db => 'other') if $first eq 'old';
    $installation->install_folder($release eq 'current' ? $later_library //= later_library() : $ENV{TESTDIR});
    $server->sql("$update; $first_use", db => 'other') if $first eq 'new';

    if ($release ne 'current') {
        like(($old->submit($update)->outcome)[1],
            $release eq '1.0' ? qr/55000: .* older version .*Reconnect/s : qr/42883: could not find function/,
            "$name: an old connection cannot update");
        is($old->sql(q{SELECT extversion FROM pg_extension WHERE extname = 'snowflake'}), $release, "$name: and changes nothing");
    }
    if ($first eq 'old') {
        $server->refuses($_, $release eq '1.0' ? qr/$restart_required|55000: .* version 1[.]0/ : $restart_required, "$name: the new one refuses $_")
          for @uses;
        $server->refuses('CREATE EXTENSION snowflake', $restart_required, "$name: and to install", db => 'template1');
        $server->refuses($update, $restart_required, "$name: and to update") if $release ne 'current';
    }
    else {
        my $failure = $release eq 'current' ? $restart_required : $shut_out;

        like(($old->submit($_)->outcome)[1], $failure, "$name: the old one fails at $_") for @uses;
        $server->sql($update);
        like(($old->submit($uses[0])->outcome)[1], $release eq 'current' ? $failure : qr/42883: could not find function/, "$name: and after the update");
    }
    is($_->sql('SELECT get_shard(5120)'), 5, "$name: a library decodes unless the database is newer")
      for $server, $first eq 'old' || $release eq 'current' ? $old : ();
    $witness->draw($first eq 'old' ? $old : $server, "$name: the first goes on");

    $server->$end;
    $server->sql($update);
    $witness->draw($server, "$name: nothing repeats after $end");
    $server->crash;
    $witness->draw($server, "$name: nor after a crash");
    return $server->stop;
}

for my $case (@CASES) {
  SKIP: {
        skip $_, 1 for Snowflake::Installation::lacks($case->[0]) || ();
        meet(@{$case});
    }
}

done_testing;
