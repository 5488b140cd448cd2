# The examples of each release's README and manual still run, and print what they did.
# A page whose examples have not changed is left to manual.pl.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;
use Snowflake::Manual;

sub examples {
    my ($page) = @_;
    return -e $page ? join("\n", slurp_file($page) =~ /^(```(?:sql|text)\n.*?^```)/msg) : '';
}

# What prints something else now: plans, the statements that adopting returns, a hint, and a time in a warning.
my %reworded = ('1.0' => qr/EXPLAIN|snowflake_adopt|snowflake_rewind/, '1.1' => qr/EXPLAIN|snowflake_health/);

for my $release (sort keys %reworded) {
    my $source = Snowflake::Installation::source($release);
  SKIP: {
        skip "release $release is not in the git history", 1 if !-d $source;

        for my $page (map {s{\Q$source/}{}r} glob "$source/README.md $source/docs/*.md") {
            my $examples = examples("$source/$page");

            # These two pages need several servers or other extensions.
            next if $page =~ /(?:servers|neighbours)[.]md$/ || $examples !~ /^```sql/m || $examples eq examples($page);
            Snowflake::Manual::run_page("$source/$page", "$release $page" =~ tr/a-zA-Z0-9/_/cr, $reworded{$release});
        }
    }
}

done_testing;
