// USERS users, VUS at a time, claim a stock of STOCK from a service whose queue
// fills. Those who get QUEUE_FULL ask again, and since a refusal is free,
// exactly the stock must end up held.
//
// It needs a small --queue-capacity or a stalled store, and fails if the queue
// never fills. `make burst SCENARIO=full-queue` arranges both.
import exec from 'k6/execution';
import { createCoupon, crowdOptions, size, visit } from './drop.js';

const crowd = { stock: size('STOCK', 5000), users: size('USERS', 20000), vus: size('VUS', 300) };

export const options = crowdOptions(crowd, { claims_queue_full: ['count>0'] });

export function setup() {
  return createCoupon({ name: 'k6 full queue', total_quantity: crowd.stock });
}

export default function (coupon) {
  visit(coupon, exec.scenario.iterationInTest, 1);
}
