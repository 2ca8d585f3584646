<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="2" failures="1" errors="0" time="0.762">
  <testsuite name="cart" errors="0" failures="1" skipped="0" timestamp="2026-12-25T05:27:16" time="0.488" tests="2">
    <testcase classname="cart adds" name="cart adds" time="0.004">
    </testcase>
    <testcase classname="cart total" name="cart total" time="0.008">
      <failure>Error: expect(received).toBe(expected) // Object.is equality

Expected: 6
Received: 5
    at Object.toBe (/shop/fail.test.js:1:71)</failure>
    </testcase>
  </testsuite>
</testsuites>
