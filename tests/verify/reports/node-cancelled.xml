<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="ok" time="0.001788" classname="test" file="/project/a_timeout.mjs"/>
	<testsuite name="parent" time="0.051944" disabled="0" errors="0" tests="1" failures="0" skipped="0" timestamp="2026-12-25T09:44:13.555Z" hostname="host">
		<testcase name="child" time="0.000434" classname="parent" file="/project/a_timeout.mjs"/>
	</testsuite>
	<!-- tests 3 -->
	<!-- suites 0 -->
	<!-- pass 2 -->
	<!-- fail 0 -->
	<!-- cancelled 1 -->
	<!-- skipped 0 -->
	<!-- todo 0 -->
	<!-- duration_ms 408.377034 -->
</testsuites>
