-- One day's orders in euros. Running a day again replaces it.
{{ config(materialized="incremental", incremental_strategy="delete+insert", unique_key="day") }}

select
    orders.day,
    orders.id,
    orders.customer,
    cast(orders.amount * coalesce(rates.euros, 1) as decimal(12, 2)) as euros
from {{ source("raw", "orders") }} as orders
left join {{ source("raw", "rates") }} as rates using (day, currency)
where orders.day = '{{ var("day") }}'
