# Runs TAP files like prove, and ends with the totals on one line.
use strict;
use warnings;

use TAP::Harness;

# The longest go first, so that no core is idle at the end.
my $long = qr{/(?:regress|memory|storm|follow|update|upgrade|overloads|partitions|old_regress|update_cases|two_libraries)[.]pl$};
my @files = ((grep { $_ =~ $long } @ARGV), grep { $_ !~ $long } @ARGV);

# Many of them mostly wait.
my $jobs = $ENV{JOBS} // 2 + `getconf _NPROCESSORS_ONLN`;    ## no critic (ProhibitBacktickOperators)
my $results = TAP::Harness->new({ jobs => $jobs, timer => 1, failures => 1 })->runtests(@files);

# A file that dies has failed, whatever it counted before.
my $died = grep { $_->has_problems && !$_->failed } $results->parsers;
my $skipped = $results->skipped + grep { $_->skip_all } $results->parsers;
printf "%d passed, %d failed, %d skipped\n", $results->passed - $results->skipped, $results->failed + $died, $skipped;
exit($results->has_errors || !$results->total ? 1 : 0);
