<?xml version="1.0" encoding="UTF-8"?>
<eml:eml xmlns:eml="eml://ecoinformatics.org/eml-2.1.1" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:schemaLocation="eml://ecoinformatics.org/eml-2.1.1 http://rs.gbif.org/schema/eml-gbif-profile/1.1/eml.xsd" packageId="{{ id }}" system="http://gbif.org" scope="system" xml:lang="en">
  <dataset>
    <title xml:lang="en">Counts of {{ species }} in imagery</title>
    {%- if creator %}
    <creator><individualName><surName>{{ creator }}</surName></individualName><organizationName>{{ creator }}</organizationName></creator>
    <metadataProvider><individualName><surName>{{ creator }}</surName></individualName><organizationName>{{ creator }}</organizationName></metadataProvider>
    {%- endif %}
    <pubDate>{{ date }}</pubDate>
    <language>en</language>
    <abstract><para>{{ methods }}</para></abstract>
    {%- if license %}
    <intellectualRights><para>This work is licensed under <ulink url="{{ license[1] }}"><citetitle>{{ license[0] }}</citetitle></ulink>.</para></intellectualRights>
    {%- endif %}
    {%- if creator %}
    <contact><individualName><surName>{{ creator }}</surName></individualName><organizationName>{{ creator }}</organizationName></contact>
    {%- endif %}
  </dataset>
</eml:eml>
