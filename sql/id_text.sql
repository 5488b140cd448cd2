-- Ids as text.
\i sql/session.psql

SELECT id, id_to_text(id), id_to_text(id, 'base64url') AS base64url, id_to_text(id, 'base32') AS base32, id_to_text(id, 'decimal') AS decimal
FROM unnest('{0,61,62,1787135824035452364,9223372036854775807}'::bigint[]) id;

SELECT alphabet, digits, id_from_text(digits, alphabet, 'discord, unsigned')
FROM unnest('{base62,base64url,base32,decimal}'::text[]) alphabet, id_to_text(9223372036854775807, alphabet, 'discord, unsigned') digits;

SELECT array_agg(id ORDER BY id) = array_agg(id ORDER BY id_to_text(id, 'base32') COLLATE "C") AS base32_sorts
FROM (SELECT (1.03 ^ n)::bigint AS id FROM generate_series(1, 1470) n) ids;

SELECT try_each(
    $$id_from_text('BjNLpA1AhXM', 'base64url')$$, $$id_from_text(E' BjNLpA1AhXM\r\n', ' Base64URL ')$$,
    $$id_from_text('0110-ABZ', 'base32')$$, $$id_from_text('oIl-O-abz', 'base32')$$, $$id_from_text('0042', 'decimal')$$,
    $$id_from_text('')$$, $$id_from_text('  ')$$, $$id_from_text('--', 'base32')$$,
    $$id_from_text('ab cd')$$, $$id_from_text(' 12U', 'base32')$$, $$id_from_text('abé')$$,
    $$id_from_text('-5', 'decimal')$$, $$id_from_text('1,000', 'decimal')$$, $$id_from_text('BjNLpA1AhXM=', 'base64url')$$,
    $$id_from_text('___________', 'base64url')$$, $$id_from_text('BjNLpA1AhXM' || repeat('x', 28), 'base64url')$$,
    $$id_from_text('9223372036854775808', 'decimal')$$, $$id_from_text('9007199254740992', 'decimal', 'js53')$$,
    $$id_from_text('18446744073709551616', 'decimal', 'discord, unsigned')$$, $$id_from_text(repeat('0', 1025))$$,
    $$id_to_text(1, 'octal')$$, 'id_to_text(-1)', 'id_to_text(NULL)');

-- These texts were worked out in Python, and include both ends of signed and unsigned layouts.
SELECT layout, id, bool_and(id_to_text(id, alphabet, layout::snowflake_layout) = digits) AS printed,
       bool_and(id_from_text(digits, alphabet, layout::snowflake_layout) = id) AS read
FROM (VALUES
    ('instagram', 0, '1', '0', '0'),
    ('instagram', 57, 'z', '1l', '39'),
    ('instagram', 58, '21', '1m', '3a'),
    ('instagram', 1787135824035452364, '59c82edtfFq', 'dksurzjj491o', '18cd2e90350215cc'),
    ('instagram', 9223372036854775807, 'NQm6nKp8qFC', '1y2p0ij32e8e7', '7fffffffffffffff'),
    ('js53', 9007199254740991, '2DLNrMSKug', '2gosa7pa2gv', '1fffffffffffff'),
    ('discord, unsigned', -9223372036854775808, '1', '0', '0'),
    ('discord, unsigned', -1, 'NQm6nKp8qFC', '1y2p0ij32e8e7', '7fffffffffffffff'),
    ('discord, unsigned', 0, 'NQm6nKp8qFD', '1y2p0ij32e8e8', '8000000000000000'),
    ('discord, unsigned', 9223372036854775807, 'jpXCZedGfVQ', '3w5e11264sgsf', 'ffffffffffffffff')) known (layout, id, base58, base36, hex),
    LATERAL (VALUES ('base58', base58), ('base36', base36), ('hex', hex)) forms (alphabet, digits)
GROUP BY 1, 2 ORDER BY 1, 2;

-- Every digit of base58, in order.
SELECT string_agg(id_to_text(id, 'base58'), '' ORDER BY id) FROM generate_series(0, 57) id;

-- One past the end: 2^63, and then 2^64.
SELECT try_each(
    $$id_from_text('NQm6nKp8qFD', 'base58')$$, $$id_from_text('1y2p0ij32e8e8', 'base36')$$, $$id_from_text('8000000000000000', 'hex')$$,
    $$id_from_text('jpXCZedGfVR', 'base58', 'discord, unsigned')$$,
    $$id_from_text('3w5e11264sgsg', 'base36', 'discord, unsigned')$$,
    $$id_from_text('10000000000000000', 'hex', 'discord, unsigned')$$);

-- Case matters in base58, which lacks four characters.  Base36 and hex take any case, but no hyphen or prefix.
SELECT try_each(
    $$id_from_text('a', 'base58')$$, $$id_from_text('A', 'base58')$$, $$id_from_text('1112', 'base58')$$,
    $$id_from_text('20', 'base58')$$, $$id_from_text('2O', 'base58')$$, $$id_from_text('2I', 'base58')$$, $$id_from_text('2l', 'base58')$$,
    $$id_from_text('AzZ', 'base36')$$, $$id_from_text('OIL', 'base36')$$, $$id_from_text('a-z', 'base36')$$,
    $$id_from_text(' 00fF ', 'HEX')$$, $$id_from_text('fG', 'hex')$$, $$id_from_text('0xff', 'hex')$$);
