// Dots and lines on a plain canvas, for maps of a few thousand points. Positions lie within ±1.

export function painter(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const half = Math.min(width, height) / 2;
  const at = (x, y) => [width / 2 + x * half, height / 2 - y * half];
  return {
    side: 2 * half,
    at,
    dot(x, y, radius, color) {
      pen.fillStyle = color;
      pen.beginPath();
      pen.arc(...at(x, y), radius, 0, 2 * Math.PI);
      pen.fill();
    },
    line(from, to, color) {
      pen.strokeStyle = color;
      pen.beginPath();
      pen.moveTo(...at(...from));
      pen.lineTo(...at(...to));
      pen.stroke();
    },
  };
}
