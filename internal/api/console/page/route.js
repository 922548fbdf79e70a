// The address names the coupon on show, so that it can be bookmarked and shared.

export const linkTo = (ref) => `#${new URLSearchParams({ coupon: ref })}`;

// chosen returns the ID or key in the address, if any.
export const chosen = () => new URLSearchParams(location.hash.slice(1)).get("coupon");

export function go(ref) {
  location.hash = linkTo(ref);
}
