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
my @uses = ('SELECT next_id(5)', 'SELECT snowflake_advance(1)', 'TABLE snowflake_status');

# Which library is first, by what use in another database, and how the server's run ends.
my @CASES = (
    { first => 'old', use => 'SELECT next_id(5)', end => 'restart' },
    { first => 'old', use => 'TABLE snowflake_status', end => 'kill_backend' },
    { first => 'new', use => 'SELECT next_id(5)', end => 'kill_backend' },
    { first => 'new', use => 'TABLE snowflake_status', end => 'restart' });

# This tree, with a new format of what is shared.  Only one file needs compiling.
sub later_library {
    my $tree = PostgreSQL::Test::Utils::tempdir_short();
    my $file = 'src/base/shared_state.c';

    system_or_bail('cp', '-pR', qw(Makefile snowflake.control sql src tools), $tree);
    unlink "$tree/$file";
    append_to_file("$tree/$file", slurp_file($file) =~ s/define SHARED_VERSION \K(\d+)/$1 + 1/er);
    return $tree;
}

sub old_comes_first {
    my ($name, $release, $server, $old, %database) = @_;

    # A database at 1.0 has a second reason to refuse, and its update needs shared memory.
    my $refusal = $release eq '1.0' ? qr/$restart_required|55000: this database has version 1[.]0/ : $restart_required;
    $server->refuses($_, $refusal, "$name: the new one refuses $_", %database) for @uses;
    $server->refuses('CREATE EXTENSION snowflake', $restart_required, "$name: and to install", db => 'template1');
    like(($server->attempt($update, %database))[1], $release eq '1.0' ? $restart_required : qr/\A(?!.*ERROR)/s,
        "$name: an update from 1.0 waits for the restart, and no other does");
    return $old;
}

sub new_comes_first {
    my ($name, $release, $server, $old, %database) = @_;
    my $failure = $release eq 'current' ? $restart_required : qr/could not attach to dynamic shared area/;

    like(($old->submit($_)->outcome)[1], $failure, "$name: the old one fails at $_") for @uses;
    $server->sql($update, %database);
    like(($old->submit($uses[0])->outcome)[1], $failure, "$name: also after the update");
    return $server->session(%database);
}

sub meet {
    my ($release, $new_folder) = @_;
    my $installation = Snowflake::Installation->new->install($release);
    my $server = $installation->launch("from_$release", clock => '2027-01-01 00:00:00');
    my $witness = Snowflake::Witness->new;

    $witness->draw($server, "$release: ids beforehand");
    $server->sql("CREATE DATABASE case_$_ TEMPLATE postgres") for keys @CASES;

    while (my ($number, $case) = each @CASES) {
        my ($first, $end) = @{$case}{qw(first end)};
        my $name = "$release, $first library first, by $case->{use}";
        my %database = (db => "case_$number");
        my $ids = $witness->copy;

        $installation->install($release);
        $server->restart;
        my $old = $server->session(%database);
        $old->sql(q{LOAD 'snowflake'});
        $server->sql($case->{use}) if $first eq 'old';
        $installation->install_folder($new_folder);
        $server->sql("$update; $case->{use}") if $first eq 'new';

        if ($release ne 'current') {
            like(($old->submit($update)->outcome)[1], $release eq '1.0' ? qr/55000: .* older version .*Reconnect/s : qr/42883: could not find function/,
                "$name: an old connection cannot update");
            is($old->sql(q{SELECT extversion FROM pg_extension WHERE extname = 'snowflake'}), $release, "$name: and changes nothing");
        }
        my $serving = ($first eq 'old' ? \&old_comes_first : \&new_comes_first)->($name, $release, $server, $old, %database);
        is($old->sql('SELECT get_shard(5120)') . $server->sql('SELECT get_shard(6144)', %database), '56', "$name: both decode");
        $ids->draw($serving, "$name: the first goes on");

        $server->$end;
        $server->sql($update, %database);
        $ids->draw($server, "$name: nothing repeats after $end", %database);
        $server->crash;
        $ids->draw($server, "$name: nor after a crash", %database);
    }
    return $server->stop;
}

for my $release (qw(1.0 1.1)) {
  SKIP: {
        skip Snowflake::Installation::lacks($release), 1 if Snowflake::Installation::lacks($release);
        meet($release, $ENV{TESTDIR});
    }
}
meet('current', later_library());

done_testing;
