{{ config(materialized="table") }}

select day, customer, count(*) as orders, sum(euros) as euros
from {{ ref("sales") }}
group by day, customer
