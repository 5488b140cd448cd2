# No DEFAULT makes snowflake_columns or snowflake_health fail, and a shard or layout that they report is
# that of the id which the DEFAULT then generates.  RANDOM_DEFAULTS sets the length.
use strict;
use warnings;

use Test::More;

use Snowflake::Random qw(pick chance shuffled fresh_name run_rounds);
use Snowflake::Server;

# With a small stack, short expressions reach the greatest depth that the server accepts.
my $server = Snowflake::Server->launch('defaults',
    conf => [ 'max_stack_depth = 200kB', 'snowflake.shard = 9', 'jit = off', 'autovacuum = on' ]);

# Their epochs are far apart, so an id has the present time in just one of them.
my @layouts = map {"'$_'"} 'instagram', 'twitter', 'discord', 'sonyflake', 'twitter, epoch=2020-01-01';
my %types = (
    shard => [ ('integer') x 6, 'smallint', 'bigint', 'numeric', 'float8', 'shard_domain' ],
    layout => [ ('snowflake_layout') x 4, 'layout_domain' ],
    id => [ ('bigint') x 4, 'snowflake_id', 'snowflake_id_str', 'numeric' ]);

# {name} is an expression of that kind, and <name> a constant.  Nothing changes an id once it is made.
my %forms = (
    shard => [
        ('<shard>') x 8, ('({shard})::<shard_type>') x 2, '(({shard})::integer <operator> <shard>)',
        '({shard} + {shard})', 'current_shard()', 'abs({shard})', '<odd_shard>',
        'make_shard(1, <shard>)', 'make_shard(layout => {layout}, worker => <shard>, datacenter => 0)' ],
    layout => [
        ('<layout>') x 6, '<layout>::text::snowflake_layout', '({layout})::layout_domain',
        'coalesce(NULL, {layout})::snowflake_layout' ],
    id => [
        ('next_id({shard})', 'next_id({shard}, {layout})') x 4, 'bound.next_id()', 'next_id(shard => {shard})',
        'next_id({shard}, layout => {layout})', 'next_id(layout => {layout}, shard => {shard})',
        '({id})::<id_type>', '({id} + 0)', 'id_from_text(id_to_text(({id})::bigint))',
        'coalesce({id}, NULL)', 'coalesce({id}, {id})', 'CASE WHEN <shard> > 1 THEN {id} END',
        'CASE WHEN <shard> > 3 THEN {id} ELSE {id} END' ]);
my %constants = (
    shard => [ 0 .. 7 ],
    odd_shard => [ -1, 1500, 70_000, 2_147_483_647, '5.0', '2.5', '1e30', 'NULL::integer', q{'NaN'::float8} ],
    layout => \@layouts,
    operator => [qw(+ - * / %)],
    map { ("${_}_type" => $types{$_}) } keys %types);
my @bodies = (
    ('RETURN %s') x 12, 'RETURN (SELECT %s)', 'BEGIN ATOMIC SELECT %s; END', 'BEGIN ATOMIC SELECT next_id(8); SELECT %s; END',
    'LANGUAGE sql AS $$SELECT %s$$', 'LANGUAGE plpgsql AS $$BEGIN RETURN %s; END$$');

# The statements that make the wrappers of one case.
my @definitions;

# The scope is the parameters of the wrapper that this is in, if any.
sub expression {
    my ($kind, $depth, @scope) = @_;
    my @usable = grep { $_->{kind} eq $kind } @scope;

    return pick(@usable)->{use} if @usable && chance(0.75);
    return wrapper_call($kind, $depth - 1, @scope) if $depth > 0 && chance($kind eq 'id' ? 0.6 : 0.08);

    my $form = $depth < 0 ? $forms{$kind}[0] : pick(@{ $forms{$kind} });
    $form =~ s/<(\w+)>/pick(@{ $constants{$1} })/ge;
    $form =~ s/\{(\w+)\}/expression("$1", $depth - 1, @scope)/ge;
    return $form if $kind eq 'layout' || !chance($kind eq 'id' ? 0.12 : 0.01);
    return "($form" . ' + 0' x pick(10, 45, (rand 800) x 3) . ')';
}

sub argument {
    my ($parameter, $depth, @scope) = @_;
    my $value = expression($parameter->{kind}, pick(-1, -1, $depth), @scope);
    my $needs_cast = $value !~ /^(?:\d|'[^']*')$/ || $parameter->{type} eq 'smallint';

    return $needs_cast ? "($value)::$parameter->{type}" : $value;
}

# Those with a default come last, and the very last may be VARIADIC.
sub parameters {
    my ($depth, @kinds) = @_;
    my @parameters = map { { name => "p$_", kind => $kinds[ $_ - 1 ] } } 1 .. @kinds;
    my $first_default = pick(0, 0, 0, 0 .. @kinds);

    for my $i (0 .. $#parameters) {
        my $p = $parameters[$i];

        $p->{type} = pick(@{ $types{ $p->{kind} } });
        $p->{variadic} = $i == $#parameters && chance(0.15);
        $p->{use} = pick($p->{name}, '$' . ($i + 1)) . ($p->{variadic} ? '[1]' : '');
        $p->{text} = $p->{variadic} ? "VARIADIC $p->{name} $p->{type}\[]" : "$p->{name} $p->{type}";
        $p->{optional} = $i >= $first_default;
        next if !$p->{optional};

        my $value = argument($p, $depth);
        $p->{text} .= $p->{variadic} ? " DEFAULT ARRAY[$value]::$p->{type}\[]" : " DEFAULT $value";
    }
    return @parameters;
}

# Some by position, and of the others those that are needed, and a few more, by name.
sub arguments {
    my ($parameters, @context) = @_;
    my $positional = pick(0, 0, 0 .. @$parameters);
    my (@first, @named);

    for my $p (@$parameters) {
        my $value = argument($p, @context);
        my $array = "ARRAY[$value]::$p->{type}\[]";

        if (@first < $positional) {
            push @first, $p->{variadic} ? pick($value, "$value, $value", "VARIADIC $array") : $value;
        }
        elsif ($p->{variadic}) {
            return join ', ', @first, shuffled(@named), "VARIADIC $p->{name} => $array";
        }
        elsif (!$p->{optional} || chance($p == $parameters->[-1] ? 0.7 : 0.3)) {
            push @named, "$p->{name} => $value";
        }
    }
    return join ', ', @first, shuffled(@named);
}

# Many only pass their first parameters on to next_id(), as an alias does, or nearly so.
sub wrapper_call {
    my ($kind, $depth, @scope) = @_;
    my @passed = $kind eq 'id' && chance(0.45) ? ('shard', chance(0.3) ? 'layout' : ()) : ();
    my @others = map { pick(qw(shard shard layout)) } 1 .. (@passed ? pick(0, 1, 1, 1, 1) : pick(0 .. 3));
    my @parameters = parameters($depth, @passed, @others);
    my $passing = join ', ', map { $_->{use} } @parameters[ 0 .. $#passed ];
    my $body = sprintf pick(@bodies), @passed ? "next_id($passing)" : expression($kind, $depth, @parameters);
    my $name = fresh_name('f');

    # The views take a next_id() without parameters for that of a bound schema.
    if (!@parameters && $kind eq 'id' && chance(0.5)) {
        push @definitions, "CREATE SCHEMA $name";
        $name .= '.next_id';
    }
    push @definitions, sprintf 'CREATE FUNCTION %s(%s) RETURNS %s %s %s',
      $name, join(', ', map { $_->{text} } @parameters), pick(@{ $types{$kind} }),
      pick(('') x 8, 'STRICT', 'SECURITY DEFINER', 'SET snowflake.shard = 10'), $body;
    return "$name(" . arguments(\@parameters, $depth, @scope) . ')';
}

sub random_case {
    @definitions = ();
    my $type = pick(@{ $types{id} }, 'text');
    my $default = expression('id', pick(1, 2, 2, 3));
    my $decoding = 'get_ts(id, ' . expression('layout', 1) . ')';
    my $domain = pick('d', 'e');
    my $table = pick(
        ("CREATE TABLE t (id $type DEFAULT ($default))") x 4,
        "CREATE TABLE t (id bigint DEFAULT ($default) CHECK (true OR $decoding IS NULL))",
        "CREATE DOMAIN d AS $type DEFAULT ($default); CREATE DOMAIN e AS d; CREATE TABLE t (id $domain)",
        'CREATE TABLE whole (id bigint) PARTITION BY HASH (id snowflake_shard_ops); '
          . "CREATE TABLE t PARTITION OF whole (id DEFAULT ($default)) FOR VALUES WITH (MODULUS 2, REMAINDER 1)");

    return join ";\n", @definitions, $table;
}

$server->sql(<<'SQL' =~ s/LAYOUTS/join ', ', @layouts/er);
SELECT snowflake_bind_schema('bound', 11, 'discord');
CREATE TABLE has_default_layout (id bigint DEFAULT next_id(1));
CREATE DOMAIN shard_domain AS integer CHECK (VALUE < 2000);
CREATE DOMAIN layout_domain AS snowflake_layout;

CREATE FUNCTION check_case(parts text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    reported record;
    actual record;
    new_id bigint;
    words text := 'refused';
BEGIN
    BEGIN
        EXECUTE parts[1];
    EXCEPTION WHEN syntax_error_or_access_rule_violation OR statement_too_complex THEN
        RETURN words;
    END;
    SELECT * INTO reported FROM snowflake_columns WHERE table_name = to_regclass('t');
    IF length(parts[1]) % 4 = 0 THEN    -- it is slow, and reads a DEFAULT as the other view does
        PERFORM h::text FROM snowflake_health h;
    END IF;

    BEGIN
        EXECUTE 'INSERT INTO t DEFAULT VALUES RETURNING id' INTO new_id;
    EXCEPTION WHEN data_exception OR feature_not_supported OR check_violation OR statement_too_complex
        OR undefined_function THEN    -- PL/pgSQL looks a function up only now
        NULL;
    END;
    words := 'barren';
    IF new_id IS NOT NULL THEN
        SELECT layout, get_shard(new_id, layout) AS shard INTO STRICT actual
        FROM unnest(ARRAY[LAYOUTS]::snowflake_layout[]) layout
        WHERE get_ts(new_id, layout) BETWEEN now() - interval '1 hour' AND now() + interval '1 hour';
        IF reported.shard <> actual.shard OR reported.layout <> actual.layout THEN
            RAISE 'the view has %, but the id has %', reported, actual;
        END IF;
        words := CASE num_nulls(reported.shard, reported.layout) WHEN 0 THEN 'generating known' ELSE 'generating' END;
    END IF;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN words;
END
$$;
SQL

my %share = run_rounds($server, count => $ENV{RANDOM_DEFAULTS} // 500, round => 100,
    set_up => sub {''}, case => \&random_case);
cmp_ok($share{generating}, '>', 0.5, 'most DEFAULTs generate an id');
cmp_ok($share{known}, '>', 0.1, 'the views know the shard and the layout of many');

done_testing;
