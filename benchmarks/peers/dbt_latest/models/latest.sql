-- It trusts that events only ever arrive in order of time, so it would miss a late, corrected or deleted one.
{{ config(materialized='incremental', incremental_strategy='delete+insert', unique_key='user_id') }}

SELECT *
FROM read_parquet('source/events/*.parquet')
{% if is_incremental() %}
WHERE ts > (SELECT max(ts) FROM {{ this }})
{% endif %}
QUALIFY row_number() OVER (PARTITION BY user_id ORDER BY ts DESC) = 1
