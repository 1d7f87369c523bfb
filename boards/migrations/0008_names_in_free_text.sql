-- Whether `edited` is `original`, or `original` with some parts replaced by "[erased]".
CREATE FUNCTION boards_is_redaction(original text, edited text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT original IS NOT DISTINCT FROM edited OR (
        original LIKE replace(regexp_replace(edited, '([\\%_])', '\\\1', 'g'), '[erased]', '_%')
    ) IS TRUE
$$;
