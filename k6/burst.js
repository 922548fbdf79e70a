// A drop at a constant arrival rate: RATE claims a second for DURATION, from
// USERS users in turn, for a stock of STOCK. Wins must have a p99 under WIN_P99_MS.
import exec from 'k6/execution';
import { claim, createCoupon, scenarioOptions, size } from './drop.js';

const rate = size('RATE', 5000);
const stock = size('STOCK', 5000);
const users = size('USERS', 20000);
const duration = __ENV.DURATION || '30s';

export const options = scenarioOptions(
  {
    executor: 'constant-arrival-rate',
    rate,
    // A bare number means seconds here; k6 would read it as milliseconds.
    duration: /^\d+$/.test(duration) ? `${duration}s` : duration,
    // Making VUs in mid-run costs the CPU that the service is being timed on.
    preAllocatedVUs: size('VUS', Math.ceil(rate / 10)),
  },
  {
    claims_issued: [`count==${Math.min(stock, users)}`],
    latency_issued: [`p(99)<${size('WIN_P99_MS', 500)}`],
  },
);

export function setup() {
  return createCoupon({ name: 'k6 burst', total_quantity: stock });
}

export default function (coupon) {
  claim(coupon, exec.scenario.iterationInTest % users);
}
