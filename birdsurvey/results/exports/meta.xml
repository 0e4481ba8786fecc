<?xml version="1.0" encoding="UTF-8"?>
<archive xmlns="http://rs.tdwg.org/dwc/text/" metadata="eml.xml">
{%- for name, table in tables.items() %}
{%- set element, key = ("core", "id") if loop.first else ("extension", "coreid") %}
  <{{ element }} rowType="http://rs.tdwg.org/dwc/terms/{{ name }}" encoding="UTF-8" fieldsTerminatedBy="\t" linesTerminatedBy="\n" fieldsEnclosedBy="" ignoreHeaderLines="1">
    <files><location>{{ name|lower }}.txt</location></files>
    <{{ key }} index="0"/>
    {%- for term in table.column_names %}
    <field index="{{ loop.index0 }}" term="http://rs.tdwg.org/dwc/terms/{{ term }}"/>
    {%- endfor %}
  </{{ element }}>
{%- endfor %}
</archive>
