openapi: 3.0.3
info:
  title: coupond
  version: "1"
  description: |
    Hands a limited stock of coupons to the first users who ask.

    Callers are operators (admin key), backends (API key) and users (JWT); each may also do what
    the later ones may. Every refusal is an RFC 9457 problem with a `code` to branch on.

    A path may end in a slash. A list refuses a query parameter that it does not have, unless its name
    starts with `_`. This document has the types to send; bodies may also give an ID as a whole number,
    a number in quotes, and a time in another ISO 8601 form with an offset.
servers:
  - url: /
security:
  - bearer: []
tags:
  - {name: user, description: "Users, backends and operators"}
  - {name: backend, description: Backends and operators}
  - {name: operator, description: Operators}
  - {name: anyone, description: No credential}

paths:
  /coupons/{id}/issue:
    parameters: [{$ref: "#/components/parameters/Coupon"}]
    post:
      tags: [user]
      operationId: claim
      summary: Claim the coupon for one user
      description: Answered within 3 seconds and safe to repeat. A winner who asks again gets ALREADY_ISSUED with the issuance.
      parameters: [{$ref: "#/components/parameters/User"}]
      responses:
        "200":
          description: The claim won.
          content: {application/json: {schema: {$ref: "#/components/schemas/Issuance"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoCoupon"}
        "409":
          description: The claim lost, or the user had won before.
          headers:
            Retry-After: {description: "With NOT_STARTED, the seconds until the start.", schema: {type: integer, minimum: 1}}
          content:
            application/problem+json:
              schema:
                allOf: [{$ref: "#/components/schemas/Problem"}]
                oneOf:
                  - {required: [issuance], properties: {code: {enum: [ALREADY_ISSUED]}, issuance: {$ref: "#/components/schemas/Issuance"}}}
                  - {properties: {code: {enum: [REVOKED, NOT_STARTED, ENDED, PAUSED, SOLD_OUT]}}}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /coupons/{id}:
    parameters: [{$ref: "#/components/parameters/Coupon"}]
    get:
      tags: [user]
      operationId: getCoupon
      summary: Read a coupon
      description: At most a second old, except for server_time. Anyone may read a public coupon.
      security: [{bearer: []}, {}]
      responses:
        "200":
          description: The coupon.
          headers:
            Cache-Control: {required: true, schema: {type: string, enum: [no-store, "public, max-age=1"]}}
            ETag: {description: The version. Left out where caches may keep the answer., schema: {type: string}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Coupon"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoCoupon"}
        "503": {$ref: "#/components/responses/Unavailable"}
    patch:
      tags: [operator]
      operationId: editCoupon
      summary: Edit a coupon
      description: Values are absolute, omitted fields stay, and null clears. Issuances keep the expiry they were given. The body may be a coupon as it was read.
      parameters:
        - {name: If-Match, in: header, description: "The version that the edit is meant for, a list of them, or *.", schema: {type: string}, example: '"3"'}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Edit"}}}
      responses:
        "200": {$ref: "#/components/responses/Coupon"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoCoupon"}
        "409": {$ref: "#/components/responses/CouponConflict"}
        "412":
          description: The coupon has another version.
          content:
            application/problem+json:
              schema: {allOf: [{$ref: "#/components/schemas/Problem"}], properties: {code: {enum: [VERSION_MISMATCH]}}}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /wallet:
    get:
      tags: [user]
      operationId: listWallet
      summary: List the user's issuances
      parameters:
        - $ref: "#/components/parameters/User"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Page"}]
                properties: {items: {type: array, items: {$ref: "#/components/schemas/WalletItem"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /wallet/{id}:
    parameters: [{$ref: "#/components/parameters/Coupon"}]
    get:
      tags: [user]
      operationId: getWalletItem
      summary: Read the user's issuance of one coupon
      parameters: [{$ref: "#/components/parameters/User"}]
      responses:
        "200":
          description: The issuance.
          content: {application/json: {schema: {$ref: "#/components/schemas/WalletItem"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoHolding"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /coupons/{id}/redeem:
    parameters: [{$ref: "#/components/parameters/Coupon"}]
    post:
      tags: [backend]
      operationId: redeem
      summary: Spend the user's issuance on an order
      description: Safe to repeat with the same order_id.
      parameters: [{$ref: "#/components/parameters/User"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}
      responses:
        "200": {$ref: "#/components/responses/Holding"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoHolding"}
        "409": {$ref: "#/components/responses/HoldingConflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /coupons/{id}/release:
    parameters: [{$ref: "#/components/parameters/Coupon"}]
    post:
      tags: [backend]
      operationId: release
      summary: Give back what an order redeemed
      description: The order can never redeem this issuance afterwards, even if it had not yet.
      parameters: [{$ref: "#/components/parameters/User"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}
      responses:
        "200": {$ref: "#/components/responses/Holding"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoHolding"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /coupons/{id}/issue-batch:
    parameters: [{$ref: "#/components/parameters/Coupon"}]
    post:
      tags: [backend]
      operationId: claimMany
      summary: Claim the coupon for a list of users
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}
      responses:
        "200":
          description: One result for each user, in order.
          content: {application/json: {schema: {$ref: "#/components/schemas/BatchResults"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoCoupon"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /coupons:
    post:
      tags: [operator]
      operationId: createCoupon
      summary: Create a coupon
      description: With a key it is safe to repeat. The same terms under the same key return the coupon with 200.
      requestBody:
        required: true
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/Terms"}], required: [name, total_quantity]}
            example: {key: spring, name: Spring sale, total_quantity: 5000, validity_days: 7, metadata: {percent_off: 20}}
      responses:
        "200": {$ref: "#/components/responses/Coupon"}
        "201": {$ref: "#/components/responses/Coupon"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/CouponConflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
    get:
      tags: [operator]
      operationId: listCoupons
      summary: List the coupons, newest first
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Page"}]
                properties: {items: {type: array, items: {$ref: "#/components/schemas/Coupon"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /coupons/{id}/revoke:
    parameters: [{$ref: "#/components/parameters/Coupon"}]
    post:
      tags: [operator]
      operationId: revoke
      summary: Take an issuance from its user
      description: The stock stays used, and the user's claims get REVOKED.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Revocation"}}}
      responses:
        "200": {$ref: "#/components/responses/Holding"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoHolding"}
        "409": {$ref: "#/components/responses/HoldingConflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /coupons/{id}/archive:
    parameters: [{$ref: "#/components/parameters/Coupon"}]
    post:
      tags: [operator]
      operationId: archiveCoupon
      summary: End claims for good
      description: Frees the coupon's Redis memory once the ledger is empty. Wallet and redeem go on.
      responses:
        "200": {$ref: "#/components/responses/Coupon"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoCoupon"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /resume:
    post:
      tags: [operator]
      operationId: resume
      summary: Lift a hold
      description: Lifts the named hold and no later one. With no hold it changes nothing.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [hold]
              properties:
                hold: {type: string, description: The ID that /readyz shows.}
      responses:
        "200":
          description: The hold is lifted. The body is that of /readyz.
          content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409":
          description: A different hold stands.
          content:
            application/problem+json:
              schema: {allOf: [{$ref: "#/components/schemas/Problem"}], properties: {code: {enum: [HOLD_MISMATCH]}}}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /coupons/{id}/issuances:
    parameters: [{$ref: "#/components/parameters/Coupon"}]
    get:
      tags: [operator]
      operationId: listIssuances
      summary: List or export the issuances by serial
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - {name: user_id, in: query, description: Only this user's issuance., schema: {$ref: "#/components/schemas/ID"}}
        - {name: format, in: query, description: "csv streams them all, and ignores limit and cursor.", schema: {type: string, enum: [json, csv], default: json}}
      responses:
        "200":
          description: One page, or the whole export. An export that fails aborts the connection.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Page"}]
                properties: {items: {type: array, items: {$ref: "#/components/schemas/Holding"}}}
            text/csv:
              schema: {type: string}
              example: |
                coupon_id,serial,user_id,issued_at,expires_at,status,order_id,redeemed_at
                7,1,u-42,2027-01-05T01:00:00.407Z,,issued,,
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoCoupon"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /coupons/{id}/audit:
    parameters: [{$ref: "#/components/parameters/Coupon"}]
    get:
      tags: [operator]
      operationId: audit
      summary: Compare the gate with the store
      responses:
        "200":
          description: "The report, whether or not a promise is broken."
          content: {application/json: {schema: {$ref: "#/components/schemas/Audit"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoCoupon"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /coupons/{id}/history:
    parameters: [{$ref: "#/components/parameters/Coupon"}]
    get:
      tags: [operator]
      operationId: listHistory
      summary: List edits, redeems, releases and revokes
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - {name: user_id, in: query, description: Only this user's events., schema: {$ref: "#/components/schemas/ID"}}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Page"}]
                properties: {items: {type: array, items: {$ref: "#/components/schemas/Event"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoCoupon"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /coupons/{id}/stats:
    parameters: [{$ref: "#/components/parameters/Coupon"}]
    get:
      tags: [operator]
      operationId: stats
      summary: Read live figures over all instances
      responses:
        "200":
          description: The figures.
          content: {application/json: {schema: {$ref: "#/components/schemas/Stats"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoCoupon"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /metrics:
    get:
      tags: [backend]
      operationId: metrics
      summary: Read this instance's Prometheus metrics
      responses:
        "200":
          description: The metrics.
          content: {text/plain: {schema: {type: string}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /healthz:
    get:
      tags: [anyone]
      operationId: healthz
      summary: See that the process answers
      security: []
      responses:
        "200":
          description: It does.
          content: {application/json: {schema: {type: object, required: [alive], properties: {alive: {type: boolean}}}}}
        "403": {$ref: "#/components/responses/Forbidden"}

  /readyz:
    get:
      tags: [anyone]
      operationId: readyz
      summary: See whether to send this instance traffic
      security: []
      responses:
        "200":
          description: Yes. A shared server's outage shows in the body only.
          content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503":
          description: The instance is shutting down.
          content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}

  /openapi.yaml:
    get:
      tags: [anyone]
      operationId: openapi
      summary: Read this document
      security: []
      responses:
        "200":
          description: The document.
          content: {application/yaml: {}}
        "403": {$ref: "#/components/responses/Forbidden"}

  /console:
    get:
      tags: [anyone]
      operationId: console
      summary: Open the operator's console
      description: The page asks for the admin key. Its files are below /console/.
      security: []
      responses:
        "200":
          description: The page.
          content: {text/html: {}}
        "403": {$ref: "#/components/responses/Forbidden"}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: "An admin key, an API key or a user's JWT."}

  parameters:
    Coupon: {name: id, in: path, required: true, description: The coupon's ID or key., schema: {type: string}}
    User:
      name: X-User-Id
      in: header
      description: The user. Required with a key; ignored with a JWT, whose sub is the user.
      schema: {$ref: "#/components/schemas/ID"}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    Cursor: {name: cursor, in: query, description: The next_cursor of the page before., schema: {type: string}}

  headers:
    RetryAfter: {required: true, description: Seconds to wait., schema: {type: integer, minimum: 1}}

  responses:
    Coupon:
      description: The coupon.
      headers:
        ETag: {required: true, description: "The version, for If-Match.", schema: {type: string, pattern: '^"[0-9]+"$'}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Coupon"}}}
    Holding:
      description: The issuance as it now stands.
      content: {application/json: {schema: {$ref: "#/components/schemas/Holding"}}}
    Invalid:
      description: The detail names the field and the rule.
      content:
        application/problem+json:
          schema: {allOf: [{$ref: "#/components/schemas/Problem"}], properties: {code: {enum: [INVALID_REQUEST]}}}
    Unauthenticated:
      description: The credential is missing or not valid.
      headers: {WWW-Authenticate: {required: true, schema: {type: string}}}
      content:
        application/problem+json:
          schema: {allOf: [{$ref: "#/components/schemas/Problem"}], properties: {code: {enum: [UNAUTHENTICATED]}}}
    Forbidden:
      description: The caller's kind may not do this, or a server without keys was called from another site or through a proxy.
      content:
        application/problem+json:
          schema: {allOf: [{$ref: "#/components/schemas/Problem"}], properties: {code: {enum: [FORBIDDEN]}}}
    NoCoupon:
      description: No such coupon, or one that is hidden from users.
      content:
        application/problem+json:
          schema: {allOf: [{$ref: "#/components/schemas/Problem"}], properties: {code: {enum: [COUPON_NOT_FOUND]}}}
    NoHolding:
      description: No such coupon, or the user does not hold it.
      content:
        application/problem+json:
          schema: {allOf: [{$ref: "#/components/schemas/Problem"}], properties: {code: {enum: [COUPON_NOT_FOUND, NOT_ISSUED]}}}
    CouponConflict:
      description: The terms clash with what exists.
      content:
        application/problem+json:
          schema: {allOf: [{$ref: "#/components/schemas/Problem"}], properties: {code: {enum: [KEY_TAKEN, TOTAL_BELOW_ISSUED, ENDED]}}}
    HoldingConflict:
      description: The issuance's status does not allow it.
      content:
        application/problem+json:
          schema: {allOf: [{$ref: "#/components/schemas/Problem"}], properties: {code: {enum: [ALREADY_REDEEMED, ORDER_RELEASED, EXPIRED, REVOKED]}}}
    TooLarge:
      description: The body is over the limit.
      content:
        application/problem+json:
          schema: {allOf: [{$ref: "#/components/schemas/Problem"}], properties: {code: {enum: [TOO_LARGE]}}}
    RateLimited:
      description: The user claims, or reads the wallet, too often. Each has an allowance of its own. Nothing was taken.
      headers: {Retry-After: {$ref: "#/components/headers/RetryAfter"}}
      content:
        application/problem+json:
          schema: {allOf: [{$ref: "#/components/schemas/Problem"}], properties: {code: {enum: [RATE_LIMITED]}}}
    Unavailable:
      description: Ask again. Only OUTCOME_UNKNOWN may have taken effect.
      headers: {Retry-After: {$ref: "#/components/headers/RetryAfter"}}
      content:
        application/problem+json:
          schema: {allOf: [{$ref: "#/components/schemas/Problem"}], properties: {code: {enum: [QUEUE_FULL, RECOVERING, UNAVAILABLE, OUTCOME_UNKNOWN]}}}

  schemas:
    ID:
      type: string
      minLength: 1
      maxLength: 128
      description: >
        1 to 128 bytes of UTF-8, with no control characters and no space at either end. Compared byte for byte.
        One that is not stored yet may have no invisible character at either end.
    Time: {type: string, format: date-time}
    TimeOrNull: {type: string, format: date-time, nullable: true}
    Count: {type: integer, format: int64, minimum: 0}
    Access: {type: string, enum: [backend, user, public]}

    Terms:
      type: object
      additionalProperties: false
      properties:
        key: {type: string, nullable: true, minLength: 1, maxLength: 128, description: "Unique, not all digits, and without a slash. Works in place of the ID."}
        name: {type: string, minLength: 1, maxLength: 600}
        total_quantity: {type: integer, minimum: 1, maximum: 100000000}
        access: {$ref: "#/components/schemas/Access"}
        starts_at: {$ref: "#/components/schemas/TimeOrNull"}
        ends_at: {$ref: "#/components/schemas/TimeOrNull"}
        validity_days: {type: integer, nullable: true, minimum: 1, maximum: 36500}
        valid_until: {$ref: "#/components/schemas/TimeOrNull"}
        paused: {type: boolean}
        metadata: {type: object, nullable: true, description: "The shop's own data, up to 16 KiB. An edit replaces it whole."}
    Edit:
      type: object
      additionalProperties: false
      properties:
        key: {$ref: "#/components/schemas/Terms/properties/key"}
        name: {$ref: "#/components/schemas/Terms/properties/name"}
        total_quantity: {$ref: "#/components/schemas/Terms/properties/total_quantity"}
        access: {$ref: "#/components/schemas/Terms/properties/access"}
        starts_at: {$ref: "#/components/schemas/Terms/properties/starts_at"}
        ends_at: {$ref: "#/components/schemas/Terms/properties/ends_at"}
        validity_days: {$ref: "#/components/schemas/Terms/properties/validity_days"}
        valid_until: {$ref: "#/components/schemas/Terms/properties/valid_until"}
        paused: {$ref: "#/components/schemas/Terms/properties/paused"}
        metadata: {$ref: "#/components/schemas/Terms/properties/metadata"}
        version: {type: integer, format: int64, nullable: true, minimum: 1, description: Acts as If-Match.}
        id: {type: integer, format: int64, description: Passed over.}
        issued_quantity: {type: integer, format: int64, description: Passed over.}
        remaining_quantity: {type: integer, format: int64, description: Passed over.}
        state: {type: string, description: Passed over.}
        server_time: {type: string, description: Passed over.}
    Coupon:
      type: object
      additionalProperties: false
      required: [id, key, name, total_quantity, access, starts_at, ends_at, validity_days, valid_until, paused, metadata,
                 issued_quantity, remaining_quantity, state, version, server_time]
      properties:
        id: {type: integer, format: int64, minimum: 1}
        key: {type: string, nullable: true, minLength: 1}
        name: {type: string}
        total_quantity: {$ref: "#/components/schemas/Count"}
        access: {$ref: "#/components/schemas/Access"}
        starts_at: {$ref: "#/components/schemas/TimeOrNull"}
        ends_at: {$ref: "#/components/schemas/TimeOrNull"}
        validity_days: {type: integer, nullable: true, minimum: 1}
        valid_until: {$ref: "#/components/schemas/TimeOrNull"}
        paused: {type: boolean}
        metadata: {type: object}
        issued_quantity: {$ref: "#/components/schemas/Count"}
        remaining_quantity: {$ref: "#/components/schemas/Count"}
        state: {type: string, enum: [scheduled, open, paused, sold_out, ended, archived]}
        version: {type: integer, format: int64, minimum: 1}
        server_time: {$ref: "#/components/schemas/Time"}

    Issuance:
      type: object
      required: [coupon_id, user_id, serial, issued_at, expires_at]
      properties:
        coupon_id: {type: integer, format: int64, minimum: 1}
        user_id: {$ref: "#/components/schemas/ID"}
        serial: {type: integer, format: int64, minimum: 1}
        issued_at: {$ref: "#/components/schemas/Time"}
        expires_at: {$ref: "#/components/schemas/TimeOrNull"}
    Holding:
      allOf:
        - $ref: "#/components/schemas/Issuance"
        - type: object
          required: [status, order_id, redeemed_at]
          properties:
            status: {type: string, enum: [issued, redeemed, expired, revoked]}
            order_id: {type: string, nullable: true, minLength: 1}
            redeemed_at: {$ref: "#/components/schemas/TimeOrNull"}
    WalletItem:
      allOf:
        - $ref: "#/components/schemas/Holding"
        - type: object
          required: [key, name, metadata]
          properties:
            key: {type: string, nullable: true, minLength: 1}
            name: {type: string}
            metadata: {type: object}

    Order:
      type: object
      additionalProperties: false
      required: [order_id]
      properties:
        order_id: {$ref: "#/components/schemas/ID"}
    Revocation:
      type: object
      additionalProperties: false
      required: [user_id]
      properties:
        user_id: {$ref: "#/components/schemas/ID"}
        reason: {type: string, nullable: true, maxLength: 3000}
    Batch:
      type: object
      additionalProperties: false
      required: [user_ids]
      properties:
        user_ids: {type: array, minItems: 1, maxItems: 1000, items: {$ref: "#/components/schemas/ID"}}
    BatchResults:
      type: object
      required: [results]
      properties:
        results:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [user_id, code]
            properties:
              user_id: {$ref: "#/components/schemas/ID"}
              code:
                type: string
                enum: [ISSUED, ALREADY_ISSUED, REVOKED, NOT_STARTED, ENDED, PAUSED, SOLD_OUT,
                       QUEUE_FULL, RECOVERING, UNAVAILABLE, OUTCOME_UNKNOWN]
              issuance: {$ref: "#/components/schemas/Issuance"}

    Page:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {type: object}}
        next_cursor: {type: string, nullable: true, minLength: 1, description: Null on the last page.}
    Event:
      type: object
      additionalProperties: false
      required: [id, coupon_id, at, action]
      properties:
        id: {type: integer, format: int64}
        coupon_id: {type: integer, format: int64}
        at: {$ref: "#/components/schemas/Time"}
        action: {type: string, enum: [create, edit, archive, redeem, release, bar, revoke], description: "`bar` is the release of an order that had not redeemed the issuance."}
        user_id: {$ref: "#/components/schemas/ID"}
        order_id: {$ref: "#/components/schemas/ID"}
        reason: {type: string}
        changes: {type: object, description: 'Maps each changed field to {"from": …, "to": …}.'}
    Stats:
      type: object
      additionalProperties: false
      required: [coupon, backlog, oldest_unwritten_ms, claims]
      properties:
        coupon: {$ref: "#/components/schemas/Coupon"}
        backlog: {type: integer, format: int64, minimum: 0, description: Issuances that the store has not confirmed.}
        oldest_unwritten_ms: {type: integer, format: int64, minimum: 0, description: "The age of the oldest of them, or 0."}
        claims: {type: object, additionalProperties: {$ref: "#/components/schemas/Count"}, description: Answers by code.}
    Audit:
      type: object
      required: [coupon_id, ok, total_quantity, gate, holders, rows, pending, parked, problems]
      properties:
        coupon_id: {type: integer, format: int64}
        ok: {type: boolean, description: "False if a promise is broken; problems then says how."}
        total_quantity: {$ref: "#/components/schemas/Count"}
        gate: {type: string, enum: [open, recovering, freed]}
        holders: {$ref: "#/components/schemas/Count"}
        rows: {$ref: "#/components/schemas/Count"}
        pending: {$ref: "#/components/schemas/Count"}
        parked: {$ref: "#/components/schemas/Count"}
        problems: {type: array, items: {type: string}}
    Health:
      type: object
      required: [ready, servers]
      properties:
        ready: {type: boolean}
        servers: {type: object, additionalProperties: {type: string}}
        hold: {type: string, description: "The ID of the hold, while the deployment is on hold and sells nothing."}
        hold_reason: {type: string, description: Why the hold was placed.}

    Problem:
      type: object
      required: [title, status, code, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        detail: {type: string, minLength: 1, description: For people. Its wording may change.}
        code:
          type: string
          enum: [INVALID_REQUEST, UNAUTHENTICATED, FORBIDDEN, NOT_FOUND, COUPON_NOT_FOUND, NOT_ISSUED, METHOD_NOT_ALLOWED,
                 ALREADY_ISSUED, NOT_STARTED, ENDED, PAUSED, SOLD_OUT, ALREADY_REDEEMED, ORDER_RELEASED, EXPIRED, REVOKED,
                 TOTAL_BELOW_ISSUED, KEY_TAKEN, HOLD_MISMATCH, VERSION_MISMATCH, TOO_LARGE, RATE_LIMITED,
                 QUEUE_FULL, RECOVERING, UNAVAILABLE, OUTCOME_UNKNOWN]
