// The server gives Leaflet's own module under this name, from the package that installs it.
export * from "leaflet";
