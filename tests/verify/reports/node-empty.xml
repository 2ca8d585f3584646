<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="nothing" time="0.001269" classname="test" file="/project/a_empty.mjs"/>
	<!-- tests 0 -->
	<!-- suites 1 -->
	<!-- pass 0 -->
	<!-- fail 0 -->
	<!-- cancelled 0 -->
	<!-- skipped 0 -->
	<!-- todo 0 -->
	<!-- duration_ms 115.213134 -->
</testsuites>
