// USERS users, VUS at a time, tap TAPS times at once for a stock of STOCK. The
// first of them come before the coupon opens, are told when to return, and
// return together. Exactly the stock must end up held, with one serial a user.
import exec from 'k6/execution';
import { createCoupon, crowdOptions, size, visit } from './drop.js';

const opensInMs = 2000;
const taps = size('TAPS', 3);
const crowd = { stock: size('STOCK', 5000), users: size('USERS', 20000), vus: size('VUS', 300) };

export const options = crowdOptions(crowd, { claims_not_started: ['count>0'] });

export function setup() {
  return createCoupon({
    name: 'k6 retry storm',
    total_quantity: crowd.stock,
    starts_at: new Date(Date.now() + opensInMs).toISOString(),
  });
}

export default function (coupon) {
  visit(coupon, exec.scenario.iterationInTest, taps);
}
