# The helpers of the make targets and of the tests, when things go wrong.
use strict;
use warnings;

BEGIN { local $ENV{PG_TEST_TIMEOUT_DEFAULT} = 12; require PostgreSQL::Test::Utils; PostgreSQL::Test::Utils->import }
use Test::More;

use Carp qw(croak);
use POSIX ();

use Snowflake::Server;

my $server = Snowflake::Server->launch('waited', bare => 1);
my $file = $server->basedir . '/policy';

# In a process group of its own, like a job of the shell.
sub start_install {
    my (@command) = @_;
    my $pid = fork // croak "cannot fork: $!";

    return $pid if $pid;
    setpgrp;
    local @SIG{qw(INT QUIT HUP)} = ('DEFAULT') x 3;
    exec('bash', '-c', 'source tools/packages.sh; as_root() { "$@"; }; with_system_file "$0" 644 ours "$@"', $file, @command)
      or POSIX::_exit(1);
}

for my $signal (qw(INT TERM HUP)) {
    my $pid = start_install('sh', '-c', "touch $file.$signal; exec sleep 60");

    $server->wait_for('the install to start', 1, sub { -e $file && -e "$file.$signal" ? 1 : 0 });
    kill $signal, -$pid;
    waitpid $pid, 0;
    ok(eval { $server->wait_for('the file to go', 0, sub { -e $file ? 1 : 0 }); 1 }, "an install that gets SIG$signal leaves no file");
}

waitpid start_install('false'), 0;
ok($? != 0 && !-e $file, 'nor does one that fails, and it says that it failed');

append_to_file($file, 'theirs');
waitpid start_install('true'), 0;
is(slurp_file($file), 'theirs', "the operator's own file stays");

ok(!eval { $server->wait_until('1 = 2'); 1 }, 'a wait that cannot succeed fails');
like($@, qr/waited 2 s for 1 = 2: wanted 't', and last saw 'f'.*client backend.*ready to accept/s, 'and says why');

done_testing;
