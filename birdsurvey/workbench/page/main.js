const frame = document.querySelector("iframe");
frame.onload = () => frame.focus();
frame.src = "check/";
