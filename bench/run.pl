# Measures the server that libpq points at, and prints the results as Markdown tables.
# Usage: run.pl [SECTION ...].  The chart's data and pgbench's logs go to the current folder.
use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use List::Util qw(pairkeys);

use Bench::Backfill;
use Bench::Calls;
use Bench::CreatedAt;
use Bench::Following;
use Bench::Growth;
use Bench::Inserts;
use Bench::Measure qw(sql);
use Bench::Planning;
use Bench::Portable;
use Bench::Queries;

my @sections = (
    calls => \&Bench::Calls::calls,
    first_call => \&Bench::Calls::first_call,
    first_call_among_schemas => \&Bench::Calls::first_call_among_schemas,
    holders => \&Bench::Calls::holders,
    shards => \&Bench::Calls::shards,
    decoders => \&Bench::Calls::decoders,
    scaling => \&Bench::Calls::scaling,
    bulk => \&Bench::Inserts::bulk,
    copy => \&Bench::Inserts::copy,
    backfill => \&Bench::Backfill::backfill,
    single_rows => \&Bench::Inserts::single_rows,
    tails => \&Bench::Inserts::tails,
    sustained => \&Bench::Calls::sustained,
    time_queries => \&Bench::Queries::time_queries,
    planning => \&Bench::Planning::planning,
    created_at => \&Bench::CreatedAt::created_at,
    following => \&Bench::Following::following,
    polls => \&Bench::Following::polls,
    schemas => \&Bench::Growth::schemas,
    partitions => \&Bench::Growth::partitions,
    keeping => \&Bench::Growth::keeping,
    portable => \&Bench::Portable::portable,
    standby => \&Bench::Inserts::standby);
my %sections = @sections;
my @wanted = map { $sections{$_} // die "there is no section $_, only: @{[ pairkeys @sections ]}\n" } @ARGV ? @ARGV : pairkeys @sections;

STDOUT->autoflush;
print sql('SELECT version()'), "\n";
$_->() for @wanted;
