<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="1" failures="0" errors="0" time="0.932">
  <testsuite name="undefined" errors="0" failures="0" skipped="0" timestamp="2026-12-25T05:27:27" time="0.66" tests="1">
    <testcase classname=" x" name=" x" time="0.004">
    </testcase>
    <testcase classname=" Test execution failure: could be caused by test hooks like &apos;afterAll&apos;." name=" Test execution failure: could be caused by test hooks like &apos;afterAll&apos;." time="0">
      <failure>{&quot;message&quot;:&quot;&quot;,&quot;stack&quot;:&quot;Error: cannot close\n    at Object.&lt;anonymous&gt; (/shop/hook.test.js:1:21)</failure>
    </testcase>
  </testsuite>
</testsuites>
